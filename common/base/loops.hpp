// Answers that would never end.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace promptherd {

// Without a max_tokens, a chat's answer may be this long.
inline constexpr int longest_answer = 32'768;

// An answer is in a loop once it has repeated itself exactly for this many tokens.
inline constexpr std::size_t loop_tokens = 256;

// Whether each of the last `run` items equals the one a fixed period before it. A long passage must have come three
// times, since a model may well copy its draft once.
template <class Item>
bool ends_in_loop(std::span<const Item> items, std::size_t run = loop_tokens) {
  for (std::size_t period = 1; period <= 4 * run; ++period) {
    const std::size_t length = std::max(run, 2 * period);
    if (length + period > items.size()) break;
    const auto last = items.rbegin();
    if (std::equal(last, last + static_cast<std::ptrdiff_t>(length), last + static_cast<std::ptrdiff_t>(period)))
      return true;
  }
  return false;
}

}  // namespace promptherd
