#include <charconv>

#include <fmt/ranges.h>

#include "common/base/text.hpp"
#include "worker/engine/tokenizer/byte_level.hpp"
#include "worker/engine/tokenizer/stages.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd {
namespace {

using Tokens = std::vector<std::string>;

Tokens fuse(const Tokens& tokens) { return {fmt::to_string(fmt::join(tokens, ""))}; }

Tokens byte_level_decoder(const Tokens& tokens) {
  std::string bytes;
  for (const std::string& token : tokens) bytes += from_byte_alphabet(token);
  return {repair_utf8(bytes)};
}

// The byte of a token such as <0x0A>.
std::optional<char> byte_of(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  unsigned byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

Tokens byte_fallback(const Tokens& tokens) {
  Tokens result;
  std::string run;
  const auto end_run = [&] {
    if (!is_utf8(run)) {
      result.insert(result.end(), run.size(), std::string(replacement_character));
    } else if (!run.empty()) {
      result.push_back(run);
    }
    run.clear();
  };
  for (const std::string& token : tokens) {
    if (const auto byte = byte_of(token)) {
      run += *byte;
    } else {
      end_run();
      result.push_back(token);
    }
  }
  end_run();
  return result;
}

Decoder for_each_token(const Normalizer& change) {
  return [change](Tokens tokens) {
    for (std::string& token : tokens) token = change(std::move(token));
    return tokens;
  };
}

Normalizer strip(const Settings& entry) {
  return [content = entry.text("content"), start = entry.integer("start"),
          stop = entry.integer("stop")](std::string token) {
    for (std::int64_t i = 0; i < start && token.starts_with(content); ++i) token.erase(0, content.size());
    for (std::int64_t i = 0; i < stop && token.ends_with(content); ++i) token.resize(token.size() - content.size());
    return token;
  };
}

Decoder metaspace_decoder(const Settings& entry) {
  return [space = entry.text("replacement"), prepended = prepend_scheme_of(entry) != "never"](Tokens tokens) {
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      tokens[i] = replace_all(tokens[i], space, i == 0 && prepended ? "" : " ");
    }
    return tokens;
  };
}

}  // namespace

Decoder make_decoder(const Settings& entry) {
  const std::string type = entry.choice(
      "type", {"Sequence", "ByteLevel", "ByteFallback", "Fuse", "Metaspace", "Replace", "Strip"}, std::string());
  if (type == "ByteLevel") return byte_level_decoder;
  if (type == "ByteFallback") return byte_fallback;
  if (type == "Fuse") return fuse;
  if (type == "Metaspace") return metaspace_decoder(entry);
  if (type == "Replace") return for_each_token(make_normalizer(entry));
  if (type == "Strip") return for_each_token(strip(entry));
  if (type.empty()) return [](const Tokens& tokens) { return Tokens{fmt::to_string(fmt::join(tokens, " "))}; };

  std::vector<Decoder> stages;
  for (const Settings& stage : entry.children("decoders")) stages.push_back(make_decoder(stage));
  return [stages](Tokens tokens) {
    for (const Decoder& stage : stages) tokens = stage(std::move(tokens));
    return tokens;
  };
}

}  // namespace promptherd
