#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/engine/tokenizer/disguise.hpp"

namespace promptherd {
namespace crate {
struct Tokenizer;
}

using TokenId = std::int64_t;

// Beyond any vocabulary.
inline constexpr TokenId max_token_id = 10'000'000;

// Text to token ids and back, by Hugging Face's library: BPE, WordPiece and Unigram. It never cuts or pads a text,
// whatever tokenizer.json says. Copies are cheap, and threads may share one.
class Tokenizer {
 public:
  // A token that is found in a text as a whole, before the rest is split. Decoding leaves out the special ones.
  struct AddedToken {
    TokenId id;
    bool special;
  };

  // What the model expects around a text, such as <s>, or [CLS] and [SEP].
  struct Frame {
    std::vector<TokenId> before;
    std::vector<TokenId> after;
  };

  // Reads tokenizer.json and the configuration beside it. `model_type` is config.json's. For the CLIP tokenizer of a
  // diffusers pipeline it is "clip", and then vocab.json and merges.txt will do.
  Tokenizer(const std::filesystem::path& folder, const std::string& model_type);

  // The spelling of an added token in `text` is read as that token. It stays text if `mark` stands inside it: every
  // `mark` is taken out once the added tokens have been found.
  std::vector<TokenId> encode(std::string_view text, bool framed, std::string_view mark = "") const;

  // Without a frame, and the spellings of special tokens stay text.
  std::vector<TokenId> encode_text(const std::string& text) const;

  // Leaves out unused ids. The result is valid UTF-8.
  std::string decode(std::span<const TokenId> ids, bool keeps_special = false) const;

  // As it reads in the middle of a text, so with its leading space. A part of a character reads U+FFFD.
  std::string spelling(TokenId id) const;

  // The id of the token that the vocabulary spells so, and likewise if it is special.
  std::optional<TokenId> token_id(std::string_view text) const;
  std::optional<TokenId> special_token(const std::string& text) const;

  // Refuses a tokenizer that does not give a plain sentence back.
  void check_round_trip() const;

  const Frame& frame() const { return tables_->frame; }
  const std::map<std::string, AddedToken>& added_tokens() const { return tables_->added_tokens; }
  const Spellings& special_spellings() const { return tables_->special_spellings; }

  // By role, such as "bos_token".
  const std::map<std::string, std::string>& named_tokens() const { return tables_->named_tokens; }

  const crate::Tokenizer* handle() const { return handle_.get(); }

 private:
  struct Tables {
    std::map<std::string, AddedToken> added_tokens;
    std::map<std::string, std::string> named_tokens;
    Spellings special_spellings;
    Frame frame;
    std::vector<TokenId> letter;  // The tokens of "a".
  };

  std::shared_ptr<const crate::Tokenizer> handle_;
  std::shared_ptr<const Tables> tables_;
};

// As Python's str.lower().
std::string lower_case_unicode(std::string_view text);

}  // namespace promptherd
