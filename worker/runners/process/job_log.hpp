// What engines print goes to the job's log, but only so much of it.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/clock.hpp"

namespace promptherd::worker {

// Allows a large amount at first, and then a trickle, so that the end of a long job still shows.
class LogAllowance {
 public:
  static constexpr std::int64_t first_bytes = 32'000'000;
  static constexpr std::int64_t bytes_per_hour = 1'000'000;

  // What to write for this line: itself, perhaps after a note of what was left out; or nothing; or, the first time
  // that lines are left out, a note of that. `now` is counted from the start.
  std::string admit(std::string line, Duration now);

 private:
  std::int64_t written_ = 0;
  std::int64_t left_out_ = 0;
  bool has_warned_ = false;
};

// For any thread. `line` ends in a newline.
void copy_to_job_log(std::string line);

}  // namespace promptherd::worker
