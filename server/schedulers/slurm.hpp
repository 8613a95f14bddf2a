#pragma once

#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Drives sbatch, squeue and scancel, and sacct or else scontrol for accounting.
std::unique_ptr<Scheduler> make_slurm_scheduler(const SchedulerCommands& commands);

}  // namespace promptherd
