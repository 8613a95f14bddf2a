// Names an engine's GPU for a container. A number is ambiguous: a job counts only the GPUs that it may use, Docker's
// daemon counts all of the node's, and a container counts those that it was given. So a UUID is used where one is
// known.
#pragma once

#include <string>

#include "common/base/environment.hpp"

namespace promptherd::worker {

struct GpuChoice {
  std::string in_job;   // For a runtime that starts the container within the job.
  std::string on_node;  // For one that sees the whole node.
  std::string inside;   // CUDA_VISIBLE_DEVICES in a container that has only this GPU.
};

// The job's GPUs as lines of "INDEX, UUID", from nvidia-smi. Empty if that cannot be run.
std::string list_gpus(const Environment& job);

// `granted` is the scheduler's name for the GPU, or empty if it named none. `asked` is the pool's number of GPUs.
// Refuses if nothing tells which GPU is the job's, since all of them is never the answer.
GpuChoice choose_gpu(const std::string& granted, int asked, const std::string& listing, const Environment& job);

}  // namespace promptherd::worker
