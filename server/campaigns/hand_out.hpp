#pragma once

#include <span>
#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/workers.hpp"

namespace promptherd {

// Leases chunks to the worker until it has `request.want` more prompts, or none is waiting in its pool.
// `served` are the campaigns of which it holds leases. It takes no longer when there are many others.
std::vector<wire::Lease> hand_out(Database& db, const Worker& worker, const wire::SyncRequest& request,
                                  const HeldLeases& held, std::span<const Campaign> served, TimePoint now);

// Whether one more worker may start loading this campaign's engine.
bool may_load(const Campaign& campaign, TimePoint now);

}  // namespace promptherd
