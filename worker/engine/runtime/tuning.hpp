// The quick ways of computing that are in use. Each has a plain one to fall back on, and is tried against that at load.
#pragma once

#include <functional>
#include <string_view>

#include <ATen/ATen.h>

namespace promptherd {

struct Tuning {
  bool packed_weights = false;  // oneDNN's, on the CPU.
  bool cpu_kernels = false;     // Those of kernels/.
  bool channels_last = false;   // Of feature maps.
  bool pinned_copies = false;   // To a GPU, without waiting for it.
  bool gpu_kernels = false;     // Those of cuda/kernels/.
  bool sampler_kernel = false;
  bool expert_kernel = false;
  bool graphs = false;
};

// Of this process. It changes only while an engine loads.
Tuning& tuning();

// Computes `sample` with the feature off, and then on. If that throws or differs, warns and turns it off again.
bool try_feature(std::string_view name, const std::function<void(bool)>& set,
                 const std::function<at::Tensor()>& sample);
bool try_feature(std::string_view name, bool& flag, const std::function<at::Tensor()>& sample);

// As closely as the rounding of `result`'s dtype allows.
bool agrees(const at::Tensor& result, const at::Tensor& reference);

void warn_of_fallback(std::string_view name, std::string_view cause);

// Varied numbers from -1 to 1, the same on every call.
at::Tensor sample_tensor(at::IntArrayRef shape, at::TensorOptions options, double seed = 1);

at::MemoryFormat map_format();

// Brings a tensor from the host to `device`, and does not wait for the work that is queued there.
at::Tensor upload(const at::Tensor& tensor, at::Device device);

}  // namespace promptherd
