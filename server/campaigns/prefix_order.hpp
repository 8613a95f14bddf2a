// An order in which prompts that start alike follow one another, so that an engine computes what they share once.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace promptherd {

// Looks at a window of consecutive prompts. It keeps no text, and compares them in blocks of about 64 tokens.
class PrefixOrder {
 public:
  // The indices of prompts that one worker should get, in that order.
  using Group = std::vector<std::int64_t>;

  // The parts are in the order in which a model reads them. `pictures` identifies them, and is empty without any.
  void add(std::int64_t index, std::string_view system, std::string_view pictures, std::string_view text);

  // A larger window would take more memory, and hold back the first results for longer.
  bool is_full() const;

  // All the prompts, from the window's first on, or none if chunks of this size in the input's order would do about as
  // well.
  std::vector<Group> groups(std::int64_t chunk_size) const;

 private:
  struct Prompt {
    std::int64_t index;
    std::size_t first_block;
    std::size_t blocks;
  };

  std::span<const std::uint32_t> blocks_of(const Prompt& prompt) const;
  std::size_t shared_by(const Prompt& one, const Prompt& other) const;
  bool gains_from(std::span<const Prompt> sorted, std::int64_t chunk_size) const;

  std::vector<Prompt> prompts_;

  // A block is known by the place here where it first came, with all that was before it. Sorting by those leaves a
  // file that is in order as it is. A prompt's last block, which is not full, is its own.
  std::vector<std::uint32_t> blocks_;
  std::unordered_map<std::uint64_t, std::uint32_t> first_places_;
};

}  // namespace promptherd
