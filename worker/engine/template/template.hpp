#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd::jinja {

// If this variable holds a day, strftime_now() gives that and not today. No template can spell the name.
inline constexpr const char* date_variable = "the date";

// The part of Jinja that chat templates use, set up as transformers does it: trim_blocks, lstrip_blocks, loop
// controls, raise_exception() and strftime_now(). Whatever it lacks is refused by name, with its line. A template
// reaches nothing but its variables and the date, and its time, memory and depth are bounded.
class Template {
 public:
  // Refuses bad syntax and unknown tags. An unknown filter, test or method is refused only when it is reached, since
  // most belong to branches for tool calls.
  explicit Template(std::string_view source);

  // `variables` is an object.
  std::string render(const Json& variables) const { return render_(variables); }

 private:
  std::function<std::string(const Json&)> render_;
};

}  // namespace promptherd::jinja
