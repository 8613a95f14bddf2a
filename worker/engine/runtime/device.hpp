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
  bool has_bf16 = true;
};

// Sets the number of threads and proves that a GPU can run a kernel. Never falls back to the CPU.
// Unless the configuration names a dtype, it takes the quickest; `gpu_dtype` decides where fp16 and bf16 both are.
// Refuses a dtype that the GPU lacks.
Device open_device(const EngineConfig& config, const std::string& gpu_dtype = "bf16");

// What to do about results that are not finite, as a sentence. Empty if the dtype is not to blame.
std::string overflow_advice(const Device& device);

// In bytes.
std::int64_t free_memory(const Device& device);

// Refuses a model that did not fit while it was loaded.
[[noreturn]] void refuse_memory(const EngineConfig& config, const Device& device, bool overflows_fp16 = false);

// Whether an allocation failed, on either device. That leaves the device usable.
bool is_out_of_memory(const std::exception& error);

}  // namespace promptherd
