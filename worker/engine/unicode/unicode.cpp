#include "worker/engine/unicode/unicode.hpp"

#include <cstdlib>
#include <memory>

#include <utf8proc.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

utf8proc_category_t category_of(char32_t code) { return utf8proc_category(static_cast<utf8proc_int32_t>(code)); }

// Whether continuation bytes could complete `start` to a character. After the second byte, any will do.
bool could_begin_character(std::string_view start) {
  std::string completed(start);
  completed += "\x80\x80";
  utf8proc_int32_t code = 0;
  return utf8proc_iterate(bytes_of(completed), std::ssize(completed), &code) >= std::ssize(start);
}

}  // namespace

std::string_view first_character(std::string_view text) {
  std::size_t size = 1;
  while (size < text.size() && is_continuation(text[size])) ++size;
  return text.substr(0, size);
}

std::string_view last_character(std::string_view text) {
  std::size_t start = text.size();
  while (start > 0) {
    if (!is_continuation(text[--start])) break;
  }
  return text.substr(start);
}

std::vector<std::string_view> characters(std::string_view text) {
  std::vector<std::string_view> result;
  for (; !text.empty(); text.remove_prefix(result.back().size())) result.push_back(first_character(text));
  return result;
}

char32_t code_point(std::string_view text) {
  utf8proc_int32_t code = 0;
  return utf8proc_iterate(bytes_of(text), std::ssize(text), &code) > 0 ? code : 0;
}

std::string to_utf8(char32_t code) {
  std::string text(4, '\0');
  auto* bytes = reinterpret_cast<utf8proc_uint8_t*>(text.data());
  text.resize(utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes));
  return text;
}

bool is_white_space(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC;
}

bool is_printable(char32_t code) {
  const utf8proc_category_t category = category_of(code);
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

char32_t to_lower(char32_t code) { return utf8proc_tolower(static_cast<utf8proc_int32_t>(code)); }
char32_t to_upper(char32_t code) { return utf8proc_toupper(static_cast<utf8proc_int32_t>(code)); }

std::string normalize_unicode(std::string_view text, std::string_view form) {
  unsigned options = UTF8PROC_STABLE;
  options |= form.ends_with('C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE;
  if (form.starts_with("NFK")) options |= UTF8PROC_COMPAT;
  utf8proc_uint8_t* result = nullptr;
  const auto size = utf8proc_map(bytes_of(text), std::ssize(text), &result, static_cast<utf8proc_option_t>(options));
  if (size < 0) refuse("cannot normalize the text: {}", utf8proc_errmsg(size));
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  return {reinterpret_cast<const char*>(result), static_cast<std::size_t>(size)};
}

std::string repair_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    utf8proc_int32_t code = 0;
    utf8proc_ssize_t size = utf8proc_iterate(bytes_of(bytes), std::ssize(bytes), &code);
    if (size > 0) {
      text += bytes.substr(0, size);
    } else {
      size = 1;
      while (size < std::ssize(bytes) && could_begin_character(bytes.substr(0, size + 1))) ++size;
      text += replacement_character;
    }
    bytes.remove_prefix(size);
  }
  return text;
}

}  // namespace promptherd
