#pragma once

#include <string>

#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// Its prompts are numbered from 100 times its id, and read "p100", "p101" and so on.
inline wire::Lease make_lease(LeaseId id, int prompts, const std::string& engine_key = "a") {
  wire::Lease lease{.id = id, .campaign = 1, .engine = {.key = engine_key}};
  for (std::int64_t index = 100 * id; index < 100 * id + prompts; ++index) {
    lease.prompts.push_back({.index = index, .text = "p" + std::to_string(index)});
  }
  return lease;
}

}  // namespace promptherd::worker
