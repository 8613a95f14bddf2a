#include "worker/engine/tokenizer/byte_level.hpp"

#include <array>
#include <unordered_map>

#include "worker/engine/unicode/unicode.hpp"

namespace promptherd {
namespace {

struct Alphabet {
  std::array<std::string, 256> letters;
  std::unordered_map<char32_t, char> bytes;

  // Visible Latin-1 characters stand for themselves, and the other bytes are numbered from U+0100.
  Alphabet() {
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const char32_t letter = visible ? byte : spare++;
      letters[byte] = to_utf8(letter);
      bytes[letter] = static_cast<char>(byte);
    }
  }
};

const Alphabet& alphabet() {
  static const Alphabet instance;
  return instance;
}

}  // namespace

std::string to_byte_alphabet(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += alphabet().letters[static_cast<unsigned char>(byte)];
  return text;
}

std::string from_byte_alphabet(std::string_view token) {
  std::string bytes;
  for (const std::string_view letter : characters(token)) {
    const auto found = alphabet().bytes.find(code_point(letter));
    if (found == alphabet().bytes.end()) return std::string(token);
    bytes += found->second;
  }
  return bytes;
}

}  // namespace promptherd
