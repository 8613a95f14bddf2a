#pragma once

#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Drives qsub, qstat, qdel and qacct, of Grid Engine 8 or of the Open and Gridware Cluster Schedulers.
std::unique_ptr<Scheduler> make_gridengine_scheduler(const SchedulerCommands& commands);

}  // namespace promptherd
