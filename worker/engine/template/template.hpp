#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd::crate {
struct Template;
}

namespace promptherd::jinja {

// If this variable holds a day, strftime_now() gives that and not today. No template can spell the name.
inline constexpr const char* date_variable = "the date";

// A chat template, rendered by minijinja as transformers has Jinja do it: trim_blocks, lstrip_blocks, loop controls,
// Python's methods, tojson, raise_exception() and strftime_now(). Whatever it lacks is refused by name, with its line.
// A template reaches nothing but its variables and the date, and its time, memory and depth are bounded.
class Template {
 public:
  // Refuses bad syntax and unknown tags. An unknown filter, test or method is refused only when it is reached, since
  // most belong to branches for tool calls.
  explicit Template(std::string source);

  // `variables` is an object.
  std::string render(const Json& variables) const;

  const std::string& source() const { return source_; }

 private:
  std::string source_;
  std::shared_ptr<const crate::Template> parsed_;
};

}  // namespace promptherd::jinja
