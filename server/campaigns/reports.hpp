// What becomes of a prompt when a worker reports on it.
#pragma once

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// Applies a report from a worker of `job`, and returns whether it changed anything.
//
// A success counts under any lease that held the prompt's chunk, as long as the prompt is unfinished. A failure counts
// only under the lease that holds the prompt now. So a repeated or stale report changes nothing.
// The files that a success names are already on disk.
bool accept_report(Database& db, JobId job, const wire::Report& report, TimePoint now);

// Whether a success for this prompt under this lease would be accepted now; if so, its campaign.
std::optional<CampaignId> campaign_awaiting(Database& db, JobId job, LeaseId lease, std::int64_t index);

}  // namespace promptherd
