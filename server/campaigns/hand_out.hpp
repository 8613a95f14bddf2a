#pragma once

#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/workers.hpp"

namespace promptherd {

// Leases whole chunks to the worker until it has `request.want` more prompts, or none is waiting in its pool.
std::vector<wire::Lease> hand_out(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now);

// Whether one more worker may start loading this campaign's engine.
bool may_load(Database& db, const Campaign& campaign, TimePoint now);

}  // namespace promptherd
