// Pools whose jobs come to nothing, so that they are not fed in a loop.
#pragma once

#include <string>

#include "server/campaigns/breaker.hpp"
#include "server/config/config.hpp"
#include "server/store/database.hpp"

namespace promptherd {

enum class Trouble {
  limit,        // The scheduler takes no more jobs for now.
  interrupted,  // Jobs were ended from outside before they did any work.
  broken,       // Jobs are rejected, never start, or die by themselves before any work.
};

struct PoolHealth {
  // Only what a person must mend blocks a pool. The rest is tried again at least once a minute.
  bool is_blocked() const { return breaker.is_open() && trouble == Trouble::broken; }
  TimePoint next_try() const;

  Breaker breaker;
  Trouble trouble = Trouble::broken;
};

// Failures are forgotten once the pool is edited, or a job that was submitted after them has done work.
PoolHealth load_pool_health(Database& db, const Pool& pool);

void record_trouble(Database& db, const Pool& pool, Trouble trouble, const std::string& reason, TimePoint job_created,
                    TimePoint now);

void clear_trouble(Database& db, const std::string& pool);

}  // namespace promptherd
