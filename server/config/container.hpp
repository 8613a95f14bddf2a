#pragma once

#include <string>

#include "common/base/json.hpp"
#include "common/wire/container.hpp"

namespace promptherd {

// Reads [pools.POOL.container] for a pool of that scheduler. Refuses what the runtime could not carry.
wire::Container parse_container(const Json& keys, const std::string& pool, const std::string& scheduler);

}  // namespace promptherd
