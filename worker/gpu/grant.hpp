// Divides what the scheduler granted to a job among its engines.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

inline constexpr const char* grant_variable = "CUDA_VISIBLE_DEVICES";

// One engine's part of the job.
struct Share {
  std::vector<std::string> gpus;       // As the scheduler named them, by number or UUID. Empty if it named none.
  std::optional<std::string> visible;  // The engine's CUDA_VISIBLE_DEVICES. Empty to leave it as the job has it.
  std::string device;                  // "cuda" or "cpu".
  int gpu_count = 1;                   // What it is to have, if it has any.
  std::optional<int> threads;          // Empty if the pool does not say how many CPUs it asks for.

  // With commas between them, as CUDA takes them.
  std::string gpu_list() const;
};

// Whether the job is to use CUDA, and nothing names its GPUs.
bool lacks_grant(const wire::Ticket& ticket, const Environment& environment);

// One share for each engine's number of granted GPUs, up to the ticket's number, and never fewer than one. Where the
// variable is unset, the site confines jobs in some other way, and one engine gets whatever the job can see. Refuses a
// job that is to use CUDA and was granted too few.
std::vector<Share> divide_grant(const wire::Ticket& ticket, const Environment& environment);

}  // namespace promptherd::worker
