// Hands prompts that share a prefix to the same worker, wherever they stand in the input.
//
// A worker claims a group and works through it. Once its window has no unclaimed group left, it takes over half of the
// largest claim, which also covers workers that have gone. A prompt is in the queue only until it is first handed out.
#pragma once

#include <optional>

#include "server/campaigns/leases.hpp"
#include "server/campaigns/prefix_order.hpp"

namespace promptherd {

// The groups are all those of one window.
void queue_by_prefix(Database& db, CampaignId id, std::span<const PrefixOrder::Group> groups);

// What the worker gets in place of the waiting chunk, if any prompt of that is in the queue. The portion stays there
// until it has been handed out and this is called again.
std::optional<Portion> next_queued_portion(Database& db, CampaignId id, const Portion& chunk, WorkerId worker);

}  // namespace promptherd
