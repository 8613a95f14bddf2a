#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

namespace promptherd {

// Turns a text into the fixed number of tokens that a CLIP text encoder reads.
class ClipTokenizer {
 public:
  struct Window {
    std::vector<TokenId> ids;  // The start token, the text, the end token, and padding.
    std::int64_t dropped;      // The tokens at the end of the text that did not fit.
  };

  // `folder` has tokenizer.json, or vocab.json and merges.txt.
  ClipTokenizer(const std::filesystem::path& folder, const ClipShape& encoder);

  // Refuses a text with a token that the encoder lacks.
  Window encode(const std::string& text) const;

  std::int64_t length() const { return length_; }

 private:
  TokenId token_for(const std::string& role) const;

  Tokenizer tokenizer_;
  std::int64_t vocabulary_;
  std::int64_t length_;
};

}  // namespace promptherd
