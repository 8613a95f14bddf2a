// Which hosts a new job is told to keep off, so that it does not land on one and idle.
//
// A job may serve any campaign of its pool, so it avoids only the hosts that every waiting campaign has excluded. Once
// such a host is due for a probe, one job at a time may land there.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "server/fleet/plan.hpp"

namespace promptherd {

struct ExcludedHost {
  bool is_due = false;      // Some campaign would probe it now.
  bool has_worker = false;  // One of the pool's runs there, and will do that.
  int failures = 0;         // The fewest that a campaign has counted.
};

using ExcludedHosts = std::map<std::string, ExcludedHost>;

// Those that are excluded by all campaigns that wait for a worker of the pool, and have its `gpus_per_engine`.
ExcludedHosts find_excluded_hosts(Database& db, const Pool& pool, TimePoint now);

// For the pool's next job. Here and below, `jobs` may hold other pools' too.
std::vector<std::string> hosts_to_avoid(const Pool& pool, const ExcludedHosts& hosts, std::span<const Job> jobs);

// Whether the pool has jobs, and all of them are queued and avoid some host.
bool all_jobs_avoid_hosts(const Pool& pool, std::span<const Job> jobs);

// The host that they avoid may be the only one that can run them. So once it is worth a try, this adds a job that may
// land there, or in a full pool cancels the newest to make room for one.
PoolPlan plan_probe_job(const Pool& pool, const ExcludedHosts& hosts, std::span<const Job> jobs,
                        const PoolHealth& health, TimePoint now);

}  // namespace promptherd
