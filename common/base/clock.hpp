#pragma once

#include <chrono>

namespace promptherd {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;

// Wall-clock time, for whatever is stored or shown. Rules take it as an argument and never read the clock.
using TimePoint = std::chrono::sys_time<Duration>;

// For deadlines within one process.
using Stopwatch = std::chrono::steady_clock;

inline TimePoint wall_clock() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

inline Duration elapsed_since(Stopwatch::time_point start) {
  return std::chrono::duration_cast<Duration>(Stopwatch::now() - start);
}

inline double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// `first` after one failure, doubled after each further one, and never more than `longest`.
inline Duration backoff(int failures, Duration first, Duration longest) {
  while (--failures > 0 && first < longest) first *= 2;
  return first < longest ? first : longest;
}

}  // namespace promptherd
