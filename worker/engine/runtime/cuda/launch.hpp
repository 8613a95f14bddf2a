// Runs the kernels of kernels/. Their source is part of the program, and is compiled for the GPU at its first use.
#pragma once

#include <cstdint>
#include <string>

#include <ATen/ATen.h>

#include "worker/engine/runtime/cuda/kernels/tasks.cuh"

namespace promptherd::cuda {

struct Kernel {
  const char* file;  // Without ".cu".
  const char* name;
  std::int64_t head_width = 0;  // These two are constants of the kernels that attend.
  std::int64_t sharers = 0;
};

struct Grid {
  std::int64_t blocks;
  std::int64_t threads;  // Of each.
};

inline Grid grid_of(std::int64_t threads) { return {(threads + 255) / 256, 256}; }

// In the dtype of `like`, and in turn with libtorch's work on its device.
void launch(const Kernel& kernel, const at::Tensor& like, Grid grid, const void* task);

// Null for an undefined tensor. A misaligned load would end all use of the GPU, so this checks.
void* numbers_in(const at::Tensor& tensor, at::MemoryFormat format = at::MemoryFormat::Contiguous);

}  // namespace promptherd::cuda
