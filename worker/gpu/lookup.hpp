// From the name of a granted GPU to NVML's handle. NVML numbers cards in another order than CUDA may, and lists those
// of other jobs too, so it is better to measure nothing than to guess.
#pragma once

#include <string>
#include <vector>

#include "worker/gpu/nvml.hpp"

namespace promptherd::worker {

struct GpuName {
  std::string granted;        // CUDA's number, a UUID or the start of one.
  std::string cuda_uuid{};    // Which device CUDA takes that for, if it has said.
  bool in_bus_order = false;  // CUDA_DEVICE_ORDER is PCI_BUS_ID.
};

// What an engine could be given: each card that this job can open, or its MIG instances if it is divided.
std::vector<nvml::Handle> usable_devices(const nvml::Library& nvml);

// A card or a MIG instance. Throws an Error if there is none, or no telling which.
nvml::Handle find_gpu(const nvml::Library& nvml, const GpuName& name);

}  // namespace promptherd::worker
