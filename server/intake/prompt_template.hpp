#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

// Text with {name} placeholders. {{ and }} are braces, as in Python. A name may reach into a value, as in {meta.answer}
// and {turns[0]}, and {name:json} gives the value as JSON.
class PromptTemplate {
 public:
  // Refuses a lone brace. `other_columns` also make the prompts differ; without any, it needs a placeholder.
  explicit PromptTemplate(std::string_view text, const std::vector<std::string>& other_columns = {});

  // In order of appearance; one that appears twice is there twice.
  const std::vector<std::string>& placeholders() const { return placeholders_; }

  // Those, and each other name that a column of the prompt may have.
  const std::vector<std::string>& names() const { return names_; }

  // Braces in the values stay as they are. Refuses an object that lacks a name, and a list or an object as text.
  // `has_empty` is set if a value is blank.
  std::string fill(const Json& values, bool* has_empty = nullptr) const;

  // About the size of what fill() would give, found without making it.
  std::int64_t filled_bytes(const Json& values) const;

  // Of the text around the placeholders.
  std::int64_t fixed_bytes() const;

 private:
  std::vector<std::string> placeholders_;
  std::vector<bool> as_json_;
  std::vector<std::string> names_;
  std::vector<std::string> texts_;  // Before each placeholder, and after the last.
};

// The code of a refusal for a value that is null or absent in this row, though its column exists.
inline constexpr std::string_view missing_value = "missing_value";

// The column that a name starts with: "meta" for "meta.answer".
std::string column_of(const std::string& name);

// By its exact name, or else its folded one. Null if there is none.
const Json* find_column(const Json& values, const std::string& name);

// The value of a column, or one within it. A cell of text may hold JSON. Refuses one that is absent or null, and says
// to mend `field`.
Json value_named(const Json& values, const std::string& name, std::string_view field);

}  // namespace promptherd
