#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

using TokenId = std::int64_t;
using Vocabulary = std::unordered_map<std::string, TokenId>;
using Merges = std::vector<std::pair<std::string, std::string>>;

// Decoding keeps a table up to the largest id.
inline constexpr TokenId max_token_id = 10'000'000;

// Byte-pair encoding: a word starts as characters, and the neighbours whose merge is listed first join first.
class Bpe {
 public:
  // `options` is the rest of tokenizer.json's `model`.
  Bpe(Vocabulary vocabulary, const Merges& merges, const Settings& options);

  // Appends to `ids`.
  void encode(const std::string& word, std::vector<TokenId>& ids) const;

  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  struct Merge {
    std::size_t rank;
    TokenId result;
  };

  std::optional<TokenId> find(const std::string& token) const;
  const Merge* find_merge(TokenId left, TokenId right) const;
  std::vector<TokenId> spell(std::string_view word) const;
  bool spell_bytes(std::string_view character, std::vector<TokenId>& symbols) const;

  Vocabulary vocabulary_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  std::optional<TokenId> unknown_;
  std::string word_end_;  // Marks the last character of a word, as CLIP's "</w>" does.
  bool fuse_unknown_;
  bool byte_fallback_;
  bool whole_words_first_;
};

}  // namespace promptherd
