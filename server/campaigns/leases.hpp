// The life of a lease. It is open exactly as long as some prompt runs under it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

struct LeaseRecord {
  LeaseId id = 0;
  CampaignId campaign = 0;
  std::int64_t chunk = 0;
  WorkerId worker = 0;
  bool open = false;
  TimePoint started_at;
};

// Empty unless the lease was given to a worker of this job, so that a job's token reaches no other's work.
std::optional<LeaseRecord> find_lease(Database& db, LeaseId id, JobId job);

std::vector<LeaseRecord> open_leases(Database& db, WorkerId worker);

// Hands out the unfinished prompts of the campaign's first waiting chunk. There is one.
LeaseId open_lease(Database& db, CampaignId campaign, WorkerId worker, TimePoint now);

// What the worker needs to know of an open lease.
wire::Lease describe_lease(Database& db, LeaseId id, const Campaign& campaign);

// Returns its unreported prompts to the queue, at no cost to them. `outcome` is failed, lost or released.
void take_back_lease(Database& db, LeaseId id, std::string_view outcome, std::string_view reason, TimePoint now);

// Closes the lease if no prompt runs under it any more.
void settle_lease(Database& db, LeaseId id, TimePoint now);

}  // namespace promptherd
