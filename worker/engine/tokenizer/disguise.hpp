// Keeps the spelling of a special token from being read as that token, also after a chat template has copied it.
#pragma once

#include <bitset>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

// The spellings to look for. One of a single character, such as the "!" that some models pad with, is left out.
class Spellings {
 public:
  void add(const std::string& spelling);

  // Whether `text` starts with one, or is the start of one, which the next text may complete.
  bool begins(std::string_view text) const;

 private:
  std::set<std::string, std::less<>> all_;
  std::set<std::size_t> lengths_;
  std::bitset<256> first_bytes_;
};

// Puts a stand-in for the first character of each spelling. A template that counts or slices sees no difference.
class Disguise {
 public:
  struct Revealed {
    std::string text;    // As if nothing had been disguised.
    std::string marked;  // With `mark` inside each spelling, as Tokenizer::encode takes it.
    std::string mark;    // Empty if there was nothing to disguise.
  };

  // No character of `input`, which has all that will be hidden or written beside it, becomes a stand-in.
  Disguise(const Spellings& spellings, std::string input) : spellings_(spellings), input_(std::move(input)) {}

  std::string hide_text(std::string_view text);

  // In each of its texts and keys.
  Json hide(const Json& value);

  Revealed reveal(const std::string& text);

 private:
  char16_t unused_character();

  const Spellings& spellings_;
  std::string input_;
  std::map<std::string, char16_t> stand_ins_;  // By the character that they stand for.
  char16_t next_ = 0xF000;
};

}  // namespace promptherd
