#include "worker/engine/image/clip_tokenizer.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

std::int64_t read_length(const std::filesystem::path& folder, const ClipShape& encoder) {
  const Settings config = Settings::read_if_present(folder / "tokenizer_config.json");
  config.expect_off("padding_side", "right");
  config.expect_off("truncation_side", "right");
  const Json* length = config.find("model_max_length");
  return length ? expect_integer(*length, config.describe("model_max_length"), 2, encoder.positions)
                : std::max<std::int64_t>(encoder.positions, 2);
}

}  // namespace

ClipTokenizer::ClipTokenizer(const std::filesystem::path& folder, const ClipShape& encoder)
    : tokenizer_(folder, "clip"), vocabulary_(encoder.vocabulary), length_(read_length(folder, encoder)) {
  encode("");  // Refuses special tokens that the encoder lacks.
}

// The ids in the encoder's configuration are wrong in the published models, so these come from the vocabulary.
TokenId ClipTokenizer::token_for(const std::string& role) const {
  const auto named = tokenizer_.named_tokens().find(role);
  const auto id = named == tokenizer_.named_tokens().end() ? std::nullopt : tokenizer_.special_token(named->second);
  if (!id) refuse("the tokenizer has no '{}'. Download or copy it again.", role);
  return *id;
}

ClipTokenizer::Window ClipTokenizer::encode(const std::string& text) const {
  std::vector<TokenId> ids = tokenizer_.encode(text, false);
  const std::int64_t dropped = std::max<std::int64_t>(std::ssize(ids) - (length_ - 2), 0);
  ids.resize(ids.size() - dropped);
  ids.insert(ids.begin(), token_for("bos_token"));
  ids.push_back(token_for("eos_token"));
  ids.resize(length_, token_for("pad_token"));
  if (const TokenId highest = std::ranges::max(ids); highest >= vocabulary_) {
    refuse("the tokenizer gives the token {}, but the text encoder knows only {}. Check that they belong together.",
           highest, vocabulary_);
  }
  return {std::move(ids), dropped};
}

}  // namespace promptherd
