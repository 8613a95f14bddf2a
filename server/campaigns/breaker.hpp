#pragma once

#include <string>

#include "common/base/clock.hpp"

namespace promptherd {

// Failures in a row of something that many try at once: a campaign's engines, or a pool's jobs. After a failure only
// one may try at a time, soon at first and then at growing intervals, until one succeeds.
struct Breaker {
  static constexpr int threshold = 3;

  bool is_open() const { return failures >= threshold; }

  TimePoint next_try() const {
    return failed_at + (is_open() ? backoff(failures - threshold + 1, 30s, 30min) : backoff(failures, 1s, 30s));
  }

  bool is_due(TimePoint now) const { return failures == 0 || now >= next_try(); }

  // Tries that were under way together are one failure, so that a short outage does not open it.
  void record_failure(TimePoint try_started, const std::string& why, TimePoint now) {
    if (failures > 0 && try_started <= failed_at) return;
    ++failures;
    reason = why;
    failed_at = now;
  }

  int failures = 0;
  std::string reason;
  TimePoint failed_at;
};

}  // namespace promptherd
