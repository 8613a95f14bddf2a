// How much of a small sample's time came of batches that were not full.
//
// A step with n prompts in flight is taken to last in proportion to (1 - r) + r n. So r is 1 where batching gains
// nothing, and near 0 where a full batch is as quick as one prompt. The right r is the one under which each prompt has
// been in flight for as many steps as it has tokens. The fixed part of a step is wasted as far as the batch is empty.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace promptherd {

// One prompt in one engine. Times are in seconds.
struct Flight {
  std::int64_t worker = 0;
  double start = 0;
  double end = 0;
  double steps = 0;  // The tokens of its answer, or 0 if they are unknown.
};

struct BatchCost {
  double busy_seconds = 0;     // In which some prompt was in flight, summed over the workers.
  std::vector<double> shares;  // Of those, by flight.

  // Of those too: what was spent on empty places in the batch, and the least and the most that fit the data.
  double waste = 0;
  double least_waste = 0;
  double most_waste = 0;
};

// `capacity` is how many prompts an engine takes at a time.
BatchCost analyse_batches(std::span<const Flight> flights, std::int64_t capacity);

}  // namespace promptherd
