// Names an engine's GPUs for a container. A number is ambiguous: a job counts only the GPUs that it may use, Docker's
// daemon counts all of the node's, and a container counts those that it was given. So a UUID is used where one is
// known.
#pragma once

#include <string>
#include <vector>

#include "common/base/environment.hpp"

namespace promptherd::worker {

// Each is a list with commas.
struct GpuChoice {
  std::string in_job;   // For a runtime that starts the container within the job.
  std::string on_node;  // For one that sees the whole node.
  std::string inside;   // CUDA_VISIBLE_DEVICES in a container that has only these GPUs.
};

// The job's GPUs as lines of "INDEX, UUID", from nvidia-smi. Empty if that cannot be run.
std::string list_gpus(const Environment& job);

// `granted` has the scheduler's names for the GPUs. If it named none, one is inferred. `asked` is the pool's number.
// Refuses if nothing tells which GPU is the job's, since all of them is never the answer.
GpuChoice choose_gpus(std::vector<std::string> granted, int asked, const std::string& listing, const Environment& job,
                      int count = 1);

}  // namespace promptherd::worker
