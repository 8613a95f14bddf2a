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

  // Writes all that the job needs. `engines` are those that it is sized for and whose files it carries, if its pool
  // needs that.
  JobRequest prepare(const Job& job, const Pool& pool, const std::string& token,
                     std::span<const wire::EngineSpec> engines, const Scheduler& scheduler) const;

  // Whether the scheduler would take a job of this pool.
  Submitted try_pool(const Pool& pool, const Scheduler& scheduler) const;

  // What the job with that id and name would be. Writes nothing.
  JobText preview(JobId id, const std::string& name, const Pool& pool, const Scheduler& scheduler) const;

  // Points the ticket of an earlier server's job at this one.
  void readdress(JobId id, const std::string& scheduler) const;

  // A job that shares no files logs on its node, and its worker sends that. Until the worker has called, this fetches
  // the log through the scheduler, since it may say why the worker cannot.
  void peek_at_log(const Job& job, Scheduler& scheduler) const;

  // Stores a piece of such a log, unless that would leave a gap, and returns from where to go on. May be repeated. The
  // first piece replaces the log of an earlier run.
  std::int64_t store_log(JobId id, std::int64_t offset, std::string_view piece) const;

  // A few lines, to follow a reason; empty if the log is.
  std::string log_excerpt(JobId id) const;

 private:
  fs::path folder_;
  std::function<Endpoints(bool)> endpoints_for_;
};

}  // namespace promptherd
