#pragma once

#include <string>
#include <vector>

#include "common/wire/home.hpp"
#include "server/fleet/jobs.hpp"
#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// The folders of a home's jobs: script, ticket and log.
class JobFiles {
 public:
  // `addresses` are those at which workers reach this server.
  JobFiles(const Home& home, std::vector<std::string> addresses);

  JobFolder folder_of(JobId id) const { return {folder_ / job_label(id)}; }
  JobHandle handle_of(const Job& job) const { return {job.name, job.scheduler_id, job.cluster, folder_of(job.id)}; }

  // Writes the script and the ticket.
  JobRequest prepare(const Job& job, const Pool& pool, const std::string& token, const Scheduler& scheduler) const;

  // Whether the scheduler would take a job of this pool.
  Submitted try_pool(const Pool& pool, const Scheduler& scheduler) const;

  // Points the ticket of an earlier server's job at this one.
  void readdress(JobId id) const;

  // Removes the ticket and the scratch folder. The script and the log stay.
  void retire(JobId id) const;

  // A few lines, to follow a reason; empty if the log is.
  std::string log_excerpt(JobId id) const;

 private:
  fs::path folder_;
  std::vector<std::string> addresses_;
};

}  // namespace promptherd
