#pragma once

#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

// TOML as JSON, so that one set of checks serves the configuration and the API. A syntax error names its line.
Json parse_toml(std::string_view text);

}  // namespace promptherd
