// Which campaign a worker serves next.
#pragma once

#include <cstdint>
#include <span>

#include "common/base/clock.hpp"

namespace promptherd {

// A campaign that has a chunk for this worker.
struct Contender {
  std::int64_t other_workers = 0;
  bool engine_loaded = false;  // This worker can serve it without loading a model.
  TimePoint progressed_at;
};

// How long a worker keeps its model while another campaign has no worker at all.
inline constexpr Duration turn_length = 10min;

// The place of the campaign with the fewest other workers. A tie goes to the loaded model until its turn is over,
// and then to the campaign that has waited longest. There is at least one contender.
std::size_t choose_campaign(std::span<const Contender> contenders, Duration turn_so_far);

}  // namespace promptherd
