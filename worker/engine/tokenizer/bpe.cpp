#include "worker/engine/tokenizer/bpe.hpp"

#include <queue>

#include "common/base/error.hpp"
#include "worker/engine/unicode/unicode.hpp"

namespace promptherd {
namespace {

std::uint64_t key_of(TokenId left, TokenId right) {
  return static_cast<std::uint64_t>(left) << 32U | static_cast<std::uint64_t>(right);
}

}  // namespace

Bpe::Bpe(Vocabulary vocabulary, const Merges& merges, const Settings& options)
    : vocabulary_(std::move(vocabulary)),
      unknown_(options.find("unk_token") ? find(options.text("unk_token")) : std::nullopt),
      word_end_(options.text("end_of_word_suffix", "")),
      fuse_unknown_(options.flag("fuse_unk", false)),
      byte_fallback_(options.flag("byte_fallback", false)),
      whole_words_first_(options.flag("ignore_merges", false)) {
  options.expect_off("dropout", 0);
  options.expect_off("continuing_subword_prefix", "");
  merges_.reserve(merges.size());
  for (std::size_t rank = 0; rank < merges.size(); ++rank) {
    const auto left = find(merges[rank].first);
    const auto right = find(merges[rank].second);
    const auto result = find(merges[rank].first + merges[rank].second);
    if (!left || !right || !result) {
      refuse("merge {} of the tokenizer is not in its vocabulary. Download or copy its files again.", rank);
    }
    merges_[key_of(*left, *right)] = {rank, *result};
  }
}

std::optional<TokenId> Bpe::find(const std::string& token) const {
  const auto found = vocabulary_.find(token);
  return found == vocabulary_.end() ? std::nullopt : std::optional(found->second);
}

const Bpe::Merge* Bpe::find_merge(TokenId left, TokenId right) const {
  const auto found = merges_.find(key_of(left, right));
  return found == merges_.end() ? nullptr : &found->second;
}

bool Bpe::spell_bytes(std::string_view character, std::vector<TokenId>& symbols) const {
  std::vector<TokenId> bytes;
  for (const char byte : character) {
    const auto id = find(fmt::format("<0x{:02X}>", static_cast<unsigned char>(byte)));
    if (!id) return false;
    bytes.push_back(*id);
  }
  symbols.insert(symbols.end(), bytes.begin(), bytes.end());
  return true;
}

std::vector<TokenId> Bpe::spell(std::string_view word) const {
  std::vector<TokenId> symbols;
  for (const std::string_view character : characters(word)) {
    const bool last = character.data() + character.size() == word.data() + word.size();
    if (const auto id = find(std::string(character) + (last ? word_end_ : ""))) {
      symbols.push_back(*id);
      continue;
    }
    if (byte_fallback_ && spell_bytes(character, symbols)) continue;
    if (unknown_ && (!fuse_unknown_ || symbols.empty() || symbols.back() != *unknown_)) symbols.push_back(*unknown_);
  }
  return symbols;
}

// A word can be a whole prompt, so this keeps a linked list and a heap and takes O(n log n).
void Bpe::encode(const std::string& word, std::vector<TokenId>& ids) const {
  if (const auto whole = whole_words_first_ ? find(word) : std::nullopt) {
    ids.push_back(*whole);
    return;
  }
  constexpr TokenId absorbed = -1;
  std::vector<TokenId> symbols = spell(word);
  const std::size_t none = symbols.size();
  std::vector<std::size_t> next(none);
  std::vector<std::size_t> previous(none);
  for (std::size_t i = 0; i < none; ++i) {
    next[i] = i + 1;
    previous[i] = i == 0 ? none : i - 1;
  }

  using Candidate = std::pair<std::size_t, std::size_t>;  // A rank, and the place of the left symbol.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto merge_at = [&](std::size_t i) {
    return i == none || next[i] == none || symbols[i] == absorbed ? nullptr : find_merge(symbols[i], symbols[next[i]]);
  };
  const auto consider = [&](std::size_t i) {
    if (const Merge* merge = merge_at(i)) candidates.emplace(merge->rank, i);
  };
  for (std::size_t i = 0; i < none; ++i) consider(i);
  while (!candidates.empty()) {
    const auto [rank, i] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(i);
    if (merge == nullptr || merge->rank != rank) continue;  // A neighbour has changed since.
    symbols[i] = merge->result;
    symbols[next[i]] = absorbed;
    next[i] = next[next[i]];
    if (next[i] != none) previous[next[i]] = i;
    consider(previous[i]);
    consider(i);
  }
  for (std::size_t i = 0; i != none; i = next[i]) ids.push_back(symbols[i]);
}

}  // namespace promptherd
