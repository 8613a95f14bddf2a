#include "server/schedulers/scheduler.hpp"

#include "server/schedulers/local.hpp"
#include "server/schedulers/slurm.hpp"

namespace promptherd {

std::map<std::string, std::unique_ptr<Scheduler>> make_schedulers() {
  std::map<std::string, std::unique_ptr<Scheduler>> schedulers;
  schedulers["local"] = make_local_scheduler();
  schedulers["slurm"] = make_slurm_scheduler();
  return schedulers;
}

}  // namespace promptherd
