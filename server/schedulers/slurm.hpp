#pragma once

#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// Drives sbatch, squeue and scancel from PATH. It needs no accounting.
std::unique_ptr<Scheduler> make_slurm_scheduler();

}  // namespace promptherd
