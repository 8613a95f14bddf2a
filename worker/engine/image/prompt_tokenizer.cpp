#include "worker/engine/image/prompt_tokenizer.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr std::int64_t flux_text_length = 512;

Settings read_tokenizer_config(const std::filesystem::path& folder) {
  Settings config = Settings::read_if_present(folder / "tokenizer_config.json");
  config.expect_off("padding_side", "right");
  config.expect_off("truncation_side", "right");
  return config;
}

std::int64_t read_window_length(const std::filesystem::path& folder, const ClipShape& encoder) {
  const Settings config = read_tokenizer_config(folder);
  const Json* length = config.find("model_max_length");
  return length ? expect_integer(*length, config.describe("model_max_length"), 3, encoder.positions)
                : std::max<std::int64_t>(encoder.positions, 3);
}

}  // namespace

PromptTokenizer::PromptTokenizer(const std::filesystem::path& folder, const ClipShape& encoder)
    : tokenizer_(folder, "clip"),
      vocabulary_(encoder.vocabulary),
      length_(read_window_length(folder, encoder)),
      start_{token_for("bos_token")} {}

PromptTokenizer::PromptTokenizer(const std::filesystem::path& folder, const T5Shape& encoder)
    : tokenizer_(folder, "t5"), vocabulary_(encoder.vocabulary), length_(flux_text_length) {
  read_tokenizer_config(folder);
}

TokenId PromptTokenizer::checked(TokenId token) const {
  if (token < vocabulary_) return token;
  refuse("the tokenizer gives the token {}, but the text encoder knows only {}. Check that they belong together.",
         token, vocabulary_);
}

// The ids in the encoder's configuration are wrong in the published models, so these come from the vocabulary.
TokenId PromptTokenizer::token_for(const std::string& role) const {
  const auto named = tokenizer_.named_tokens().find(role);
  const auto id = named == tokenizer_.named_tokens().end() ? std::nullopt : tokenizer_.special_token(named->second);
  if (!id) refuse("the tokenizer has no '{}'. Download or copy it again.", role);
  return checked(*id);
}

std::vector<TokenId> PromptTokenizer::encode(const std::string& text) const {
  std::vector<TokenId> ids = tokenizer_.encode(text, false);
  for (const TokenId id : ids) checked(id);
  return ids;
}

void PromptTokenizer::append_window(const std::vector<TokenId>& text, std::int64_t first, std::int64_t length,
                                    std::vector<TokenId>& ids) const {
  const std::size_t end = ids.size() + length;
  const auto place = [&](std::int64_t index) { return text.begin() + std::min<std::int64_t>(index, std::ssize(text)); };
  ids.insert(ids.end(), start_.begin(), start_.end());
  ids.insert(ids.end(), place(first), place(first + length - std::ssize(start_) - 1));
  ids.push_back(end_);
  ids.resize(end, padding_);
}

}  // namespace promptherd
