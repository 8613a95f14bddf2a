#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/wire/home.hpp"
#include "common/wire/worker_protocol.hpp"
#include "server/fleet/jobs.hpp"
#include "server/schedulers/scheduler.hpp"

namespace promptherd {

// How a worker reaches this server.
struct Endpoints {
  std::vector<std::string> addresses;
  std::string fingerprint{};
};

// The folders of a home's jobs: script, ticket, files to transfer and log.
class JobFiles {
 public:
  // `endpoints_for` is told whether the worker may be on another host, and may throw an Error.
  JobFiles(const Home& home, std::function<Endpoints(bool remote)> endpoints_for);

  JobFolder folder_of(JobId id) const { return {folder_ / job_label(id)}; }
  JobHandle handle_of(const Job& job) const;
  Endpoints endpoints_for(const std::string& scheduler) const { return endpoints_for_(scheduler != "local"); }

  // Writes all that the job needs. `engines` are those whose files it must carry, if its pool needs that.
  JobRequest prepare(const Job& job, const Pool& pool, const std::string& token,
                     std::span<const wire::EngineSpec> engines, const Scheduler& scheduler) const;

  // Whether the scheduler would take a job of this pool.
  Submitted try_pool(const Pool& pool, const Scheduler& scheduler) const;

  // What the job with that id and name would be. Writes nothing.
  JobText preview(JobId id, const std::string& name, const Pool& pool, const Scheduler& scheduler) const;

  // Points the ticket of an earlier server's job at this one.
  void readdress(JobId id, const std::string& scheduler) const;

  // A few lines, to follow a reason; empty if the log is.
  std::string log_excerpt(JobId id) const;

 private:
  fs::path folder_;
  std::function<Endpoints(bool)> endpoints_for_;
};

}  // namespace promptherd
