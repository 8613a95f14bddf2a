// How many jobs a pool should have.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/fleet/jobs.hpp"
#include "server/fleet/pool_health.hpp"

namespace promptherd {

struct Backlog {
  std::int64_t waiting_chunks = 0;  // That a new worker could be handed now, counted as far as it matters.
  std::set<std::string> waiting{};  // The keys of their engines.
  std::set<std::string> wanted{};   // Also of campaigns whose prompts are all running, since those may come back.
  std::vector<wire::EngineSpec> engines{};  // Of the wanted ones.

  // For a pool with a range of wall times: how long a new job would be busy, as far as that is known and matters, and
  // the slowest load of an engine.
  std::optional<Duration> busy_time{};
  Duration load_time{};
};

// How many more would each compute for longer than they take to load, at the rate that `workers` achieve now.
std::int64_t workers_worth_adding(const Campaign& campaign, std::int64_t workers, TimePoint now);

// How long it would keep a new job with that many workers busy, beside those that it has. Empty until its speed is
// known.
std::optional<Duration> time_to_finish(const Campaign& campaign, int new_workers);

// Of the campaigns with the pool's `gpus_per_engine`. Each such number is planned by itself.
Backlog measure_backlog(Database& db, const Pool& pool, TimePoint now);

struct PoolPlan {
  int submit = 0;
  std::vector<JobId> cancel;
  Pool pool{};  // With the wall time that the new jobs ask for.
};

// Reads no clock, database or scheduler. `jobs` may hold other pools' too.
PoolPlan plan_pool(const Pool& pool, const Backlog& backlog, std::span<const Job> jobs, const PoolHealth& health,
                   TimePoint now);

}  // namespace promptherd
