// Workers, from their first call to their last.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/campaigns/leases.hpp"

namespace promptherd {

struct Worker {
  WorkerId id = 0;
  JobId job = 0;
  std::string pool;
  std::string host;
  bool job_cancelled = false;
  std::string engine_key;  // Of its last lease.
  TimePoint turn_since;
  int loads = 0;
  std::optional<std::set<std::string>> engine_keys;  // The keys of the engines that it can run, if not all.
  std::int64_t gpus = 1;                             // Of each of its job's engines.
  bool job_has_gpus = false;

  // As of its call before.
  bool engine_ready = false;
  TimePoint seen_at{};
  std::optional<CampaignId> last_campaign{};
};

// A repeated registration gives the same worker.
WorkerId register_worker(Database& db, JobId job, const wire::Registration& registration, TimePoint now);

// What an idle worker of a pool has to wait for.
struct Prospects {
  bool pool_has_work = false;  // Some campaign there is unfinished and not paused.
  bool prompts_wait = false;
  bool job_cancelled = false;
  bool budget_spent = false;  // By a campaign that its job has served.
};

Prospects prospects_of(Database& db, JobId job);

std::int64_t count_running_workers(Database& db);

struct SyncOutcome {
  wire::SyncReply reply;
  std::string pool;
  Prospects prospects{};    // Only for a worker that holds nothing.
  bool newsworthy = false;  // Prompts went back to the queue, or a campaign or the worker ended.
};

// One call of a worker: applies what it reports, then hands it work. Throws not_found if it was given up.
SyncOutcome sync_worker(Database& db, JobId job, const wire::SyncRequest& request, TimePoint now);

// Returns its prompts to the queue, at no cost to them. `state` is left or lost.
void end_worker(Database& db, WorkerId id, std::string_view state, const std::string& reason, TimePoint now,
                std::string_view fault = "scheduler");

// Counts against the campaign that the engine of this lease did not get ready.
void record_load_failure(Database& db, const LeaseRecord& lease, const std::string& reason, TimePoint now,
                         bool in_container = false);

}  // namespace promptherd
