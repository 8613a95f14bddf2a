// Where a scheduler only counts GPUs, a job is not told which are its own, and CUDA would give every job the first.
#pragma once

#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// GPUs that were idle, and that no other worker on this host takes while this object lives, whichever user runs it.
// Other programs see them as taken only once an engine has loaded.
class GpuClaim {
 public:
  // Takes none if the job was granted its GPUs by name, computes on the CPU, or sees no choice through NVML. Refuses a
  // job that finds too few for one engine.
  GpuClaim(const wire::Ticket& ticket, Environment job);

  // The job's, as if the scheduler had granted these GPUs.
  const Environment& environment() const { return environment_; }

  // By UUID.
  const std::vector<std::string>& gpus() const { return gpus_; }

 private:
  Environment environment_;
  std::vector<std::string> gpus_;
  std::vector<Descriptor> locks_;
};

}  // namespace promptherd::worker
