// How many jobs a pool should have.
#pragma once

#include <span>
#include <vector>

#include "server/fleet/jobs.hpp"
#include "server/fleet/pool_health.hpp"

namespace promptherd {

struct Backlog {
  std::int64_t waiting_chunks = 0;  // That a new worker could be handed now, counted as far as it matters.
  bool has_work = false;            // Also prompts that are running, since they may come back.
};

Backlog measure_backlog(Database& db, const Pool& pool, TimePoint now);

struct PoolPlan {
  int submit = 0;
  std::vector<JobId> cancel;
};

// Reads no clock, database or scheduler. `jobs` may hold other pools' too.
PoolPlan plan_pool(const Pool& pool, const Backlog& backlog, std::span<const Job> jobs, const PoolHealth& health,
                   TimePoint now);

}  // namespace promptherd
