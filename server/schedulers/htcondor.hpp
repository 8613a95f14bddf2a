#pragma once

#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Drives condor_submit, condor_q, condor_rm and condor_history.
std::unique_ptr<Scheduler> make_htcondor_scheduler(const SchedulerCommands& commands);

}  // namespace promptherd
