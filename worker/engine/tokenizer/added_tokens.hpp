#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/tokenizer/bpe.hpp"
#include "worker/engine/tokenizer/stages.hpp"

namespace promptherd {

// A token that is recognised in the text as a whole, before BPE.
struct AddedToken {
  TokenId id = 0;
  std::string content;
  bool special = false;      // Decoding leaves it out.
  bool normalized = false;   // It is looked for after the normalizer has run.
  bool single_word = false;  // It does not count inside a word.
  bool lstrip = false;       // It swallows the white space before it,
  bool rstrip = false;       // and after it.
};

// An added token, or else the text between two.
struct Segment {
  std::optional<TokenId> id;
  Piece piece;
};

class AddedTokenFinder {
 public:
  void add(AddedToken token);

  // The leftmost match wins, and then the longest. No segment is empty.
  std::vector<Segment> split(const Piece& piece) const;

 private:
  const AddedToken* match(std::string_view text) const;

  std::array<std::vector<AddedToken>, 256> by_first_byte_;
};

}  // namespace promptherd
