#include "server/schedulers/scheduler.hpp"

#include "server/schedulers/gridengine.hpp"
#include "server/schedulers/htcondor.hpp"
#include "server/schedulers/local.hpp"
#include "server/schedulers/slurm.hpp"

namespace promptherd {

std::map<std::string, std::unique_ptr<Scheduler>> make_schedulers(const SchedulerCommands& commands) {
  std::map<std::string, std::unique_ptr<Scheduler>> schedulers;
  schedulers["local"] = make_local_scheduler();
  schedulers["slurm"] = make_slurm_scheduler(commands);
  schedulers["gridengine"] = make_gridengine_scheduler(commands);
  schedulers["htcondor"] = make_htcondor_scheduler(commands);
  return schedulers;
}

std::set<std::string> clusters_of(std::span<const JobHandle> jobs) {
  std::set<std::string> clusters;
  for (const JobHandle& job : jobs) clusters.insert(job.cluster);
  return clusters;
}

void add_departures(Listing& listing, std::span<const JobHandle> known) {
  for (const JobHandle& job : known) {
    if (job.id.empty() || listing.contains(job.name)) continue;
    // A job that runs at all prints something.
    listing[job.name] = {.id = job.id,
                         .phase = ListedJob::Phase::ended,
                         .detail = "it left the queue",
                         .cluster = job.cluster,
                         .interrupted = read_tail(job.folder.log(), 1).empty()};
  }
}

}  // namespace promptherd
