// Prompts made from a template and the values that each of its placeholders may take.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/intake/prompt_file.hpp"

namespace promptherd {

// The values of a recipe's variable or of a swept parameter: a list, or a range {from, to, step}.
class Choices {
 public:
  Choices(std::string name, Json given);

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }
  Json at(std::int64_t index) const;

  // The mean size of its first `count` values.
  std::int64_t mean_bytes(std::int64_t count) const;

 private:
  void read_range(const Json& range);

  std::string name_;
  Json list_;
  std::int64_t size_ = 0;
  // A range counts in units of 1 / scale, so that 0.1 adds up exactly.
  std::int64_t first_ = 0;
  std::int64_t step_ = 1;
  std::int64_t scale_ = 1;
};

// Stops at INT64_MAX.
std::int64_t capped_product(std::int64_t a, std::int64_t b);
std::int64_t count_combinations(const std::vector<Choices>& variables);

// An object with one value of each. The last variable changes fastest.
Json combination_at(const std::vector<Choices>& variables, std::int64_t index);

// The mean size of the first `count` combinations, or of all for INT64_MAX. A variable's value counts once more for
// each time that `copies` names it.
std::int64_t mean_combination_bytes(const std::vector<Choices>& variables, std::int64_t count,
                                    const std::vector<std::string>& copies);

struct Recipe {
  // From {template, variables, sample}. `other_template` wins over its own.
  static Recipe from(const Json& given, const std::optional<PromptTemplate>& other_template);

  // The `index`th of a sample in which no combination comes twice.
  Json draw(std::int64_t index, std::uint32_t seed) const;

  PromptTemplate prompt_template;
  std::vector<Choices> variables;  // In the template's order.
  std::optional<std::int64_t> sample;
};

// A recipe that is saved as JSON or TOML.
Json read_recipe_file(const PromptFile& file);

}  // namespace promptherd
