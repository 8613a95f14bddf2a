#pragma once

#include <span>
#include <string>
#include <vector>

#include "worker/engine/tokenizer/specification.hpp"

namespace promptherd {

// Text to token ids and back, for byte-level and byte-fallback BPE vocabularies.
class Tokenizer {
 public:
  // Refuses a stage that we lack.
  explicit Tokenizer(TokenizerSpecification specification);

  // `text` is valid UTF-8. With `framed`, adds what the model expects around a text, such as <s>.
  std::vector<TokenId> encode(const std::string& text, bool framed) const;

  // Leaves out special tokens and unused ids. The result is valid UTF-8.
  std::string decode(std::span<const TokenId> ids) const;

  // The id of the special token that is spelled so.
  std::optional<TokenId> special_token(const std::string& text) const;

  // By role, such as "bos_token".
  const std::map<std::string, std::string>& named_tokens() const { return named_tokens_; }

 private:
  Tokenizer(TokenizerSpecification& specification, const Settings& stages);
  void read_frame(const Settings& post_processor);
  void encode_normalized(const Piece& piece, std::vector<TokenId>& ids) const;

  Normalizer normalize_;
  PreTokenizer pre_tokenize_;
  Bpe bpe_;
  Decoder decode_;
  AddedTokenFinder verbatim_tokens_;
  AddedTokenFinder normalized_tokens_;
  std::vector<TokenId> before_;
  std::vector<TokenId> after_;
  std::vector<std::string> spellings_;  // By id; empty for what decoding leaves out.
  std::map<std::string, std::string> named_tokens_;
  Vocabulary special_tokens_;
};

}  // namespace promptherd
