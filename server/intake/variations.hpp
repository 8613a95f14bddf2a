#pragma once

#include <cstdint>
#include <vector>

#include "server/intake/recipe.hpp"

namespace promptherd {

// What `sweep` and `repeat` make of each prompt.
class Variations {
 public:
  explicit Variations(const Json& body);

  // How many prompts each one becomes.
  std::int64_t factor() const { return factor_; }

  // Of the variation with that index: which prompt it is of, which of its runs, and its index without the sweep.
  std::int64_t source_of(std::int64_t index) const { return index / factor_; }
  std::int64_t turn_of(std::int64_t index) const { return index % repeat_; }
  std::int64_t unswept(std::int64_t index) const { return source_of(index) * repeat_ + turn_of(index); }

  // The seed of a variation that has none of its own. `first` is the index of the first in its campaign.
  std::uint32_t seed_of(std::int64_t index, bool source_repeats, std::uint32_t seed, std::int64_t first = 0) const;

  // What the sweep adds to the size of a prompt, on average over the first `count` that are made.
  std::int64_t added_bytes(std::int64_t count) const;

  // Each variation says in `meta` which one it is, and has an id of its own. A prompt's own seed stands for its first
  // run.
  void expand(const NewPrompt& prompt, const Declaration& engine, const PromptSink& sink) const;

 private:
  std::vector<Choices> sweep_;
  std::int64_t repeat_ = 1;
  std::int64_t factor_ = 1;
};

// Equal for prompts that ask the same, whatever their seeds.
std::uint64_t hash_of_request(const NewPrompt& prompt);

}  // namespace promptherd
