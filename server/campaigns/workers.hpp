// Workers, from their first call to their last.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

struct Worker {
  WorkerId id = 0;
  JobId job = 0;
  std::string pool;
  bool job_cancelled = false;
  std::string engine_key;  // Of its last lease.
  TimePoint turn_since;
  int loads = 0;
  std::optional<std::set<std::string>> cargo;  // The keys of the engines that it can run, if not all.
};

// A repeated registration gives the same worker.
WorkerId register_worker(Database& db, JobId job, const wire::Registration& registration, TimePoint now);

struct SyncOutcome {
  wire::SyncReply reply;
  std::string pool;
  bool pool_has_work = false;  // Some campaign there is unfinished and not paused.
  bool newsworthy = false;     // Prompts went back to the queue, or a campaign or the worker ended.
};

// One call of a worker: applies what it reports, then hands it work. Throws not_found if it was given up.
SyncOutcome sync_worker(Database& db, JobId job, const wire::SyncRequest& request, TimePoint now);

// Gives up the workers whose job has ended or that were last seen before `silent_before`, and returns their prompts to
// the queue. Returns how many there were.
int rescue_workers(Database& db, TimePoint silent_before, TimePoint now);

// Whether rescue_workers would find any.
bool any_worker_lost(Database& db, TimePoint silent_before);

}  // namespace promptherd
