// Quantities as people write them. Each function refuses a bad value and calls it `what`.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"

namespace promptherd {

// "45s", "1h30m", "2d", "500ms", "02:00:00", or a number of seconds.
Duration expect_duration(const Json& value, std::string_view what, Duration shortest);

// "512M", "32G", "32GB" or "1.5TiB". As with the schedulers, all units are powers of two.
std::int64_t expect_mebibytes(const Json& value, std::string_view what);

}  // namespace promptherd
