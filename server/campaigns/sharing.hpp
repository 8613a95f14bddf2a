// How much of a chunk a worker gets, and how its unstarted prompts pass to workers that have run out.
//
// A worker gives prompts back itself, when it is asked to. So none is computed twice.
#pragma once

#include <cstdint>

#include "server/campaigns/workers.hpp"

namespace promptherd {

// Where the user chose no chunk size, a lease holds about this much of its worker's time.
inline constexpr Duration lease_length = 1min;

// The most prompts of one chunk that a lease takes, for a worker that still wants `wanted`.
std::int64_t prompts_per_lease(const Campaign& campaign, const wire::SyncRequest& request, std::int64_t wanted);

// The other workers that are idle, may serve the campaign and would finish a prompt within `time`. It stops counting
// at a few.
std::int64_t count_takers(Database& db, const Campaign& campaign, WorkerId except, Duration time = Duration::max());

// How many unstarted prompts of the campaign the calling worker should give back, now that none waits.
int prompts_to_give_back(Database& db, const Campaign& campaign, const wire::SyncRequest& request);

// Returns the listed prompts to the queue, where they need not wait for the rest of their chunk.
void take_back_prompts(Database& db, const LeaseRecord& lease, const wire::Release& release, TimePoint now);

}  // namespace promptherd
