#pragma once

#include <functional>
#include <string>

#include "server/fleet/reconciler.hpp"

namespace promptherd {

// Stores what the schedulers' accounting says of ended jobs. That adds detail, and nothing is decided by it.
// Any thread may call.
class Accountant {
 public:
  using SchedulerNamed = std::function<const Scheduler&(const std::string&)>;

  Accountant(const FleetContext& context, SchedulerNamed scheduler_named)
      : context_(context), scheduler_named_(std::move(scheduler_named)) {}

  // Asks about one job whose record should have appeared by now, if there is one. Each gets a few tries.
  void pass() const;

  // Asks about this job now, unless it is live or has its record.
  void fetch(JobId id) const;

 private:
  const FleetContext& context_;
  SchedulerNamed scheduler_named_;
};

}  // namespace promptherd
