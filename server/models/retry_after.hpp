#pragma once

#include <optional>
#include <string>

#include "common/base/clock.hpp"

namespace promptherd::hub {

// How long a server asks us to wait, from its headers RateLimit (`"api";r=0;t=55`) and Retry-After (seconds, or a
// date). The longer one counts. Empty if neither says.
std::optional<Duration> read_retry_after(const std::string& rate_limit, const std::string& retry_after, TimePoint now);

}  // namespace promptherd::hub
