// What the scheduler allocated, divided among campaigns.
//
// A job's time counts once for each of its GPUs, or once if it has none. A worker's time goes in equal parts to the
// campaigns of which it holds leases. The job's start goes to the first campaign that it serves, and idle time to the
// last. A budget is held against these seconds.
#pragma once

#include "server/campaigns/workers.hpp"

namespace promptherd {

// At the start of a worker's call: charges the time since its last one.
void charge_worker(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now);

// As an idle worker gets work: charges its wait to the campaign before, if there was one.
void charge_idle_time(Database& db, const Worker& worker, TimePoint now);

// Once a job has ended, and again when the scheduler's accounting is known: divides what its workers' calls did not
// cover, such as the job's end.
void settle_job(Database& db, JobId job);

// Pauses the campaign if it has spent its budget.
void enforce_budget(Database& db, CampaignId id);

// How long until it will have, if it has a budget.
std::optional<Duration> time_to_budget(const Campaign& campaign);

// {allocated, computing}. They are 0 on a CPU.
Json view_gpu_hours(Database& db, const Campaign& campaign);

}  // namespace promptherd
