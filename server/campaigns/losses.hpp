// Workers that vanish. That is nobody's fault, unless a prompt or the loading of a model keeps killing whole jobs.
#pragma once

#include "server/campaigns/workers.hpp"

namespace promptherd {

// A prompt that was in the hands of this many workers when they vanished gets a worker to itself.
inline constexpr int losses_before_isolation = 2;

// Gives up the workers whose job has ended or that were last seen before `silent_before`, and returns their prompts to
// the queue. Returns how many there were.
int rescue_workers(Database& db, TimePoint silent_before, TimePoint now);

// Whether rescue_workers would find any.
bool any_worker_lost(Database& db, TimePoint silent_before);

}  // namespace promptherd
