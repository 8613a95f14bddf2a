#pragma once

#include <algorithm>
#include <cstdint>

#include "server/config/config.hpp"

namespace promptherd {

// How often a worker without news calls. A large fleet is slowed down, as far as its leases allow.
inline Duration heartbeat_among(std::int64_t workers, const Config& config) {
  return std::clamp<Duration>(Duration(2 * workers), config.heartbeat(), config.lease_timeout / 4);
}

}  // namespace promptherd
