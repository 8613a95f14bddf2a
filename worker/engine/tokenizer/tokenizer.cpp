#include "worker/engine/tokenizer/tokenizer.hpp"

#include <utility>

namespace promptherd {

Tokenizer::Tokenizer(TokenizerSpecification specification)
    : Tokenizer(specification, Settings(specification.stages, "tokenizer.json")) {}

Tokenizer::Tokenizer(TokenizerSpecification& specification, const Settings& stages)
    : normalize_(make_normalizer(stages.child("normalizer"))),
      pre_tokenize_(make_pre_tokenizer(stages.child("pre_tokenizer"))),
      bpe_(std::move(specification.vocabulary), specification.merges, stages.child("model")),
      decode_(make_decoder(stages.child("decoder"))),
      named_tokens_(std::move(specification.named_tokens)) {
  read_frame(stages.child("post_processor"));
  const auto spell = [&](std::size_t id, const std::string& spelling) {
    if (id >= spellings_.size()) spellings_.resize(id + 1);
    spellings_[id] = spelling;
  };
  for (const auto& [token, id] : bpe_.vocabulary()) spell(id, token);
  for (AddedToken& token : specification.added_tokens) {
    if (token.special) special_tokens_[token.content] = token.id;
    if (token.normalized) token.content = normalize_(token.content);
    spell(token.id, token.special ? "" : token.content);
    (token.normalized ? normalized_tokens_ : verbatim_tokens_).add(token);
  }
}

// A ByteLevel post-processor changes offsets alone, and we keep none.
void Tokenizer::read_frame(const Settings& post_processor) {
  post_processor.choice("type", {"Sequence", "ByteLevel", "TemplateProcessing"}, "Sequence");
  for (const Settings& stage : post_processor.children("processors")) read_frame(stage);
  std::vector<TokenId> before;
  std::vector<TokenId>* side = &before;
  for (const Settings& item : post_processor.children("single")) {
    if (item.find("Sequence")) {
      side = &after_;
      continue;
    }
    const Settings token = post_processor.child("special_tokens").child(item.child("SpecialToken").text("id"));
    for (const Json& id : token.json().value("ids", Json())) {
      side->push_back(expect_integer(id, token.describe("ids"), 0, max_token_id));
    }
  }
  before_.insert(before_.begin(), before.begin(), before.end());
}

void Tokenizer::encode_normalized(const Piece& piece, std::vector<TokenId>& ids) const {
  for (const Segment& segment : normalized_tokens_.split(piece)) {
    if (segment.id) {
      ids.push_back(*segment.id);
    } else {
      for (const Piece& word : pre_tokenize_(segment.piece)) bpe_.encode(word.text, ids);
    }
  }
}

std::vector<TokenId> Tokenizer::encode(const std::string& text, bool framed) const {
  std::vector<TokenId> ids;
  if (framed) ids = before_;
  for (const Segment& segment : verbatim_tokens_.split({text, true})) {
    if (segment.id) {
      ids.push_back(*segment.id);
    } else {
      encode_normalized({normalize_(segment.piece.text), segment.piece.starts_text}, ids);
    }
  }
  if (framed) ids.insert(ids.end(), after_.begin(), after_.end());
  return ids;
}

std::optional<TokenId> Tokenizer::special_token(const std::string& text) const {
  const auto found = special_tokens_.find(text);
  return found == special_tokens_.end() ? std::nullopt : std::optional(found->second);
}

std::string Tokenizer::decode(std::span<const TokenId> ids) const {
  std::vector<std::string> tokens;
  for (const TokenId id : ids) {
    if (std::cmp_less(id, spellings_.size()) && !spellings_[id].empty()) tokens.push_back(spellings_[id]);
  }
  std::string text;
  for (const std::string& part : decode_(std::move(tokens))) text += part;
  return text;
}

}  // namespace promptherd
