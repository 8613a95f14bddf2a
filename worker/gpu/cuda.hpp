#pragma once

#include <string>

namespace promptherd::worker {

// The UUID, without GPU- or MIG-, of the device that CUDA numbers 0 in this process. Throws an Error if CUDA does not
// say. Starting CUDA takes memory for good, so the worker calls this in a process of its own.
std::string uuid_of_first_cuda_device();

}  // namespace promptherd::worker
