#pragma once

#include <string>
#include <vector>

namespace promptherd {

// The GPUs that this process may use, each as a value for CUDA_VISIBLE_DEVICES.
std::vector<std::string> local_gpus();

}  // namespace promptherd
