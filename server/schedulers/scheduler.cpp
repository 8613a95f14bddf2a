#include "server/schedulers/scheduler.hpp"

namespace promptherd {

std::set<std::string> clusters_of(std::span<const JobHandle> jobs) {
  std::set<std::string> clusters;
  for (const JobHandle& job : jobs) clusters.insert(job.cluster);
  return clusters;
}

void add_ended_jobs(Listing& listing, std::span<const JobHandle> known) {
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
