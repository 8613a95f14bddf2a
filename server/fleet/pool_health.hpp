// Pools whose jobs come to nothing, so that they are not fed in a loop.
#pragma once

#include <string>

#include "server/campaigns/breaker.hpp"
#include "server/config/config.hpp"
#include "server/store/database.hpp"

namespace promptherd {

enum class Trouble {
  limit,        // The scheduler takes no more jobs for now.
  interrupted,  // Jobs were ended from outside after their worker called, and before it did any work.
  broken,       // Jobs are rejected, never start, never call, or die by themselves before any work.
};

struct PoolHealth {
  // Only what a person must mend blocks a pool. The rest is tried again at least once a minute.
  bool is_blocked() const { return breaker.is_open() && trouble == Trouble::broken; }
  TimePoint next_try() const;

  Breaker breaker;
  Trouble trouble = Trouble::broken;
  TimePoint not_before{};  // The end of the pause after the latest trouble, which may be of another kind.
};

// Each kind of trouble is counted by itself. This is the one that blocks the pool, or else the latest.
// Failures are forgotten once the pool is edited, or a job that was submitted after them has done work.
PoolHealth load_pool_health(Database& db, const Pool& pool);

void record_trouble(Database& db, const Pool& pool, Trouble trouble, const std::string& reason, TimePoint job_created,
                    TimePoint now);

// For when the scheduler has taken a job.
void clear_limit(Database& db, const std::string& pool);

void clear_trouble(Database& db, const std::string& pool);

}  // namespace promptherd
