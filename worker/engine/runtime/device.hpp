#pragma once

#include <cstdint>
#include <string>

#include <ATen/ATen.h>

#include "worker/engine/runtime/config.hpp"

namespace promptherd {

// Where a model computes, and in which precision.
struct Device {
  bool takes_gpu_paths() const { return paths == Paths::rehearsed || (paths == Paths::tuned && name == "cuda"); }

  at::TensorOptions options;
  std::string name;   // "cpu" or "cuda".
  std::string dtype;  // "fp32", "fp16" or "bf16".
  Paths paths = Paths::tuned;
};

// Sets the number of threads and proves that a GPU can run a kernel. Never falls back to the CPU.
// Unless the configuration names a dtype, it takes the quickest; `gpu_dtype` decides where fp16 and bf16 both are.
Device open_device(const EngineConfig& config, const std::string& gpu_dtype = "bf16");

// In bytes.
std::int64_t free_memory(const Device& device);

// Refuses a model that did not fit while it was loaded.
[[noreturn]] void refuse_memory(const EngineConfig& config, const Device& device);

// Whether an allocation failed, on either device. That leaves the device usable.
bool is_out_of_memory(const c10::Error& error);

}  // namespace promptherd
