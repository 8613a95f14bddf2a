#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace promptherd::worker {

// How quick the running engine is, from its successes and refusals.
class LatencyEstimate {
 public:
  void add(std::int64_t duration_ms) {
    constexpr std::int64_t memory = 32;
    ++results_;
    prompt_ms_ += (static_cast<double>(duration_ms) - prompt_ms_) / static_cast<double>(std::min(results_, memory));
  }

  // How long a prompt is in flight; 0 if unknown.
  std::int64_t prompt_ms() const { return results_ == 0 ? 0 : std::max<std::int64_t>(std::llround(prompt_ms_), 1); }

  // What it gets through while a call to a busy server is under way. A few quick prompts promise little.
  int prompts_ahead(int capacity) const {
    constexpr double horizon_ms = 100;
    constexpr double most = 1024;
    const double by_rate = capacity * horizon_ms / std::max(prompt_ms_, 0.1);
    return static_cast<int>(std::min({by_rate, static_cast<double>(results_) / 2, most}));
  }

 private:
  std::int64_t results_ = 0;
  double prompt_ms_ = 0;
};

}  // namespace promptherd::worker
