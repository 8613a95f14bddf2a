// What becomes of a prompt when a worker reports on it.
#pragma once

#include <map>
#include <span>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// Applies the reports of a worker of `job` in order, and returns how many changed something in each campaign.
//
// A success counts under any lease that held the prompt's chunk, as long as the prompt is unfinished. A failure counts
// only under the lease that holds the prompt now. So a repeated or stale report changes nothing.
// The files that a success names are already on disk.
std::map<CampaignId, int> accept_reports(Database& db, JobId job, std::span<const wire::Report> reports, TimePoint now);

// The same for one. Returns whether it changed anything.
inline bool accept_report(Database& db, JobId job, const wire::Report& report, TimePoint now) {
  return !accept_reports(db, job, {&report, 1}, now).empty();
}

// For a prompt that has just become done. The table's key refuses a second result.
void store_result(Database& db, const wire::Report& report, std::string_view made_by, TimePoint now);

// Whether a success for this prompt under this lease would be accepted now; if so, its campaign.
std::optional<CampaignId> campaign_awaiting(Database& db, JobId job, LeaseId lease, std::int64_t index);

}  // namespace promptherd
