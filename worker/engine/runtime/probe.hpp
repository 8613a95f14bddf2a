// Including this does not bring in ATen.
#pragma once

#include "worker/engine/runtime/config.hpp"

namespace promptherd {

// Runs a kernel on the configuration's device, and returns what --probe prints. Throws if the device is unusable.
Json probe_device(const EngineConfig& config);

// "2.10.0 for CUDA 12.9". It needs no GPU.
std::string describe_libtorch();

}  // namespace promptherd
