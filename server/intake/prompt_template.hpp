#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.hpp"

namespace promptherd {

// Text with {name} placeholders. {{ and }} are braces, as in Python.
class PromptTemplate {
 public:
  // Refuses a lone brace, and text without a placeholder.
  explicit PromptTemplate(std::string_view text);

  // In order of appearance; one that appears twice is there twice.
  const std::vector<std::string>& names() const { return names_; }

  // Braces in the values stay as they are. Refuses an object that lacks a name.
  std::string fill(const Json& values) const;

  // About the size of what fill() would give, found without making it.
  std::int64_t filled_bytes(const Json& values) const;

  // Of the text around the placeholders.
  std::int64_t fixed_bytes() const;

 private:
  std::vector<std::string> names_;
  std::vector<std::string> texts_;  // Before each placeholder, and after the last.
};

}  // namespace promptherd
