// The life of a lease. It is open exactly as long as some prompt runs under it, or as its control awaits a report.
#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/counting.hpp"

namespace promptherd {

struct LeaseRecord {
  LeaseId id = 0;
  CampaignId campaign = 0;
  std::int64_t chunk = 0;
  WorkerId worker = 0;
  std::string host;
  bool open = false;
  TimePoint started_at;
  bool probe = false;
  std::optional<std::int64_t> control{};  // The index of a prompt that is done already. See hosts.hpp.
  std::string made_by{};                  // Its campaign's, which it has had since before the lease.
};

// Empty unless the lease was given to a worker of this job, so that a job's token reaches no other's work.
std::optional<LeaseRecord> find_lease(Database& db, LeaseId id, JobId job);

std::vector<LeaseRecord> open_leases(Database& db, WorkerId worker);

// The campaign of each of those, which is quicker to find.
using HeldLeases = std::map<LeaseId, CampaignId>;
HeldLeases held_leases(Database& db, WorkerId worker);

// The prompts from `first` to before `end` of a waiting chunk.
struct Portion {
  std::int64_t chunk = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
  bool isolated = false;  // One prompt, for a worker that holds nothing else.
  bool divided = false;   // Of the chunk.
  std::int64_t pending = 0;
  bool probe = false;
  bool control = false;  // The prompt `first` is done, and stays so.
};

// Hands out those that are pending, or the first `limit` of them, which divides the chunk.
wire::Lease open_lease(Database& db, const Campaign& campaign, const Portion& portion, std::int64_t limit,
                       WorkerId worker, Tally& tally, TimePoint now);

// The index of its prompt, if it is an isolated one and still running.
std::optional<std::int64_t> isolated_prompt(Database& db, LeaseId id);

// What the worker needs to know of an open lease.
wire::Lease describe_lease(Database& db, LeaseId id, const Campaign& campaign);

// Returns its unreported prompts to the queue, at no cost to them. `outcome` is failed, lost or released, or done for a
// control.
void take_back_lease(Database& db, LeaseId id, std::string_view outcome, std::string_view reason, TimePoint now);

// Closes the lease if no prompt runs under it any more.
void settle_lease(Database& db, LeaseId id, TimePoint now);

// Its running totals, which its campaign sums up. The lease may be closed, or gone with its campaign.
void record_lease_usage(Database& db, JobId job, const wire::LeaseUsage& usage);

// From that column of `prompts`.
std::vector<wire::ResultFile> attachments_in(const Json& stored);

// From a row of `prompts`.
wire::Prompt prompt_from(const Rows& row);

}  // namespace promptherd
