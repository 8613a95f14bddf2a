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
  std::int64_t factor() const { return capped_product(count_combinations(sweep_), repeat_); }

  // What the sweep adds to the size of a prompt, on average over the first `count` that are made.
  std::int64_t added_bytes(std::int64_t count) const;

  // Each variation says in `meta` which one it is, and has an id and a seed of its own.
  void expand(const NewPrompt& prompt, const Declaration& engine, const PromptSink& sink) const;

 private:
  std::vector<Choices> sweep_;
  std::int64_t repeat_ = 1;
};

}  // namespace promptherd
