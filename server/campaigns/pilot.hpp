// A random sample that runs before the rest of its campaign.
#pragma once

#include <functional>

#include "server/campaigns/leases.hpp"

namespace promptherd {

// Takes prompts in the order that `place_of` gives, a permutation of all, until the sample has `size` that this
// campaign computes itself. An earlier sample in the same order is a part of it. The campaign pauses once they have all
// ended.
void start_pilot(Database& db, CampaignId id, std::int64_t size,
                 const std::function<std::int64_t(std::int64_t rank, std::int64_t count)>& place_of);

// The next of the sample's prompts that waits, if any does.
std::optional<Portion> next_pilot_portion(Database& db, const Campaign& campaign);

// How many workers the waiting ones are worth. A few full batches say more about the rest than many small ones.
std::int64_t pilot_backlog(Database& db, const Campaign& campaign);

// After some of its prompts have ended.
void pause_if_pilot_is_over(Database& db, CampaignId id);

}  // namespace promptherd
