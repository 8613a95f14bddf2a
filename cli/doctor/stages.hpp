// Judges the probe's way from submission to a running engine. It only reads what it is given.
#pragma once

#include <string>
#include <vector>

#include "cli/doctor/checks.hpp"
#include "common/base/clock.hpp"

namespace promptherd::cli {

// What the API tells at one moment. An object that does not exist yet is null.
struct ProbeStatus {
  Json pool;
  Json job{};
  bool job_is_new = true;  // Else the pool had it before, and it takes the probe along with its other work.
  Json worker{};           // One of the job's.
  Json attempt{};          // The first at the probe's prompt.
  Json result{};           // Once the prompt is done or has failed.
  std::string waiting{};
  std::string log{};  // The end of the job's, until a worker calls.
};

// The checks that are settled, in order, from "submission" to "container". A failure is the last, and is "host" if
// the probe died outside a container.
std::vector<Check> judge_stages(const ProbeStatus& now);

// The failure of the check `name`, which was still open after `timeout`.
Check judge_timeout(const std::string& name, const ProbeStatus& now, Duration timeout);

}  // namespace promptherd::cli
