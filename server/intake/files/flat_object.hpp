#pragma once

#include <optional>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

// Empty unless the text is a valid JSON object without lists or objects in it. Most lines of a file are such, and the
// library's own builder copies all members each time that an object grows.
std::optional<Json> parse_flat_object(std::string_view text);

}  // namespace promptherd
