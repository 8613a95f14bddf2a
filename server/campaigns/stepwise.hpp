// Changes to all of a campaign's prompts, made in short transactions so that heartbeats get their turn. One that is
// cut off leaves a sound state, and can be repeated.
#pragma once

#include <cstdint>

#include "server/campaigns/campaign.hpp"
#include "server/store/store.hpp"

namespace promptherd {

inline constexpr std::int64_t prompts_per_step = 10'000;

void cancel_stepwise(Store& store, CampaignId id, TimePoint now);
void retry_stepwise(Store& store, CampaignId id);

// Removes the rows of a deleted campaign, or of a submission that did not get through.
void clear_leftovers(Store& store, CampaignId id);

// One step of that. Returns whether there are more.
bool clear_some_leftovers(Store& store, CampaignId id);

// For clean-ups that must not fail. Nobody sees what stays, and the next start tries again.
void try_to_clear_leftovers(Store& store, CampaignId id);

// At the start, before any submission: clears the leftovers of campaigns that exist, where the next append will stage
// its prompts. Returns the other campaigns that have some. No id is given twice, so those can be cleared at any time.
std::vector<CampaignId> clear_cut_appends(Store& store);

}  // namespace promptherd
