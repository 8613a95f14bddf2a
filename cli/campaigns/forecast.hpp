#pragma once

#include "common/base/json.hpp"

namespace promptherd::cli {

// A reply of GET /campaigns/{id}/forecast as a heading and a table.
std::string describe_forecast(const Json& forecast);

}  // namespace promptherd::cli
