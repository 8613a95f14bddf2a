#pragma once

#include <string>
#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

// TOML as JSON, so that one set of checks serves the configuration and the API. A refusal names the line. Text that is
// too large, too deeply nested or has too many keys or values is refused before it is parsed.
Json parse_toml(std::string_view text);

// The text as a TOML value, with its quotes.
std::string toml_string(const std::string& text);

}  // namespace promptherd
