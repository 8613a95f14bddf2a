#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

// Turns a text into the rows of tokens that a pipeline's text encoder reads.
class PromptTokenizer {
 public:
  // `folder` has tokenizer.json, or for CLIP vocab.json and merges.txt.
  PromptTokenizer(const std::filesystem::path& folder, const ClipShape& encoder);
  PromptTokenizer(const std::filesystem::path& folder, const T5Shape& encoder);

  // The text alone. Refuses one with a token that the encoder lacks.
  std::vector<TokenId> encode(const std::string& text) const;

  // Appends `length` tokens to `ids`: the start token if there is one, as much of `text` from `first` on as fits, the
  // end token, and padding.
  void append_window(const std::vector<TokenId>& text, std::int64_t first, std::int64_t length,
                     std::vector<TokenId>& ids) const;

  // Of the windows that the encoder was trained on.
  std::int64_t length() const { return length_; }

 private:
  TokenId token_for(const std::string& role) const;
  TokenId checked(TokenId token) const;

  Tokenizer tokenizer_;
  std::int64_t vocabulary_;
  std::int64_t length_;
  std::vector<TokenId> start_;
  TokenId end_ = token_for("eos_token");
  TokenId padding_ = token_for("pad_token");
};

}  // namespace promptherd
