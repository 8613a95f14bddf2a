// Jobs in the database.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/wire/ids.hpp"
#include "common/wire/worker_protocol.hpp"
#include "server/config/config.hpp"
#include "server/store/database.hpp"

namespace promptherd {

// A job's workers, taken together.
struct JobWorkers {
  int registered = 0;
  int running = 0;
  int idle = 0;  // Running, with no lease.
  int left = 0;  // Said goodbye.
  bool interrupted = false;
  std::int64_t reports = 0;
  TimePoint last_seen;
  std::string leave_reason;
  std::string fault{};   // What has kept one of them from working, such as an engine that did not load.
  bool loading = false;  // One has had a lease, and its first engine is not ready yet.
};

// A job that has not ended.
struct Job {
  // Also one that the scheduler has put back in its queue.
  bool awaits_worker() const { return workers.registered == 0 || (state == "queued" && workers.running == 0); }

  JobId id = 0;
  std::string name;
  std::string pool;
  std::string state;  // submitting, queued or running.
  std::string scheduler_id;
  std::string cluster;
  std::string reason;
  std::optional<TimePoint> gone_since;
  std::optional<TimePoint> started_at;
  TimePoint created_at;
  bool cancelled = false;  // By us; the scheduler may not have heard yet.
  TimePoint cancelled_at;
  std::optional<std::vector<std::string>> engine_keys;  // The keys of the engines that it can run, if not all.
  JobWorkers workers;
  std::int64_t gpus_per_engine = 1;
  std::vector<std::string> excluded_hosts{};  // Where it was asked not to start.
  std::string refusal{};                      // Why the server did not admit its worker.
};

// Oldest first. An empty `scheduler` means all.
std::vector<Job> live_jobs(Database& db, const std::string& scheduler);

// Those of them that we have cancelled.
std::vector<Job> cancelled_jobs(Database& db, const std::string& scheduler);

std::int64_t count_live_jobs(Database& db);

struct NewJob {
  std::string prefix;
  std::string token;
  std::string cluster{};
  std::optional<std::vector<std::string>> engine_keys{};
  std::vector<std::string> excluded_hosts{};
};

// Stores the intent to submit. The name starts with `prefix` and is unique, among copies of the home too.
Job record_job(Database& db, const Pool& pool, const NewJob& job, TimePoint now);

// The live job whose ticket holds this token.
std::optional<JobId> job_with_token(Database& db, const std::string& token);

// The first digest of a job's token that sorts at or after `start`, or nothing.
std::string token_digest_from(Database& db, const std::string& start);

// Marks it for the scheduler to cancel. Its workers hear of it at their next call.
void request_cancel(Database& db, JobId id, const std::string& reason, TimePoint now);

// Its token dies with it.
void end_job(Database& db, JobId id, std::string_view state, const std::string& reason, TimePoint now);

// Ends every live job in the database alone. Their prompts return to the queue at no cost.
void disown_jobs(Database& db, const std::string& reason, TimePoint now);

bool job_exists(Database& db, JobId id);

// Registers a worker of the job, which is running from then on.
WorkerId admit_worker(Database& db, JobId job, const wire::Registration& registration, TimePoint now);

// After a registration that was refused, so that the job is not taken for one that never called.
void note_refusal(Database& db, JobId job, const std::string& reason);

}  // namespace promptherd
