#pragma once

#include <string_view>

#include "common/base/json.hpp"

namespace promptherd {

// TOML as JSON, so that one set of checks serves the configuration and the API. A refusal names the line. Text that is
// too large, too deeply nested or has too many keys or values is refused before it is parsed.
Json parse_toml(std::string_view text);

}  // namespace promptherd
