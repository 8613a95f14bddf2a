// oneDNN's operators for weights that were reordered once. They are private to PyTorch, so they are found by name.
#pragma once

#include <cstdint>
#include <optional>

#include <ATen/ATen.h>

namespace promptherd {

// Whether this processor computes in that type itself.
bool can_pack(at::ScalarType type);

at::Tensor pack_linear(const at::Tensor& weight);
at::Tensor packed_linear(const at::Tensor& x, const at::Tensor& weight, const std::optional<at::Tensor>& bias);

// The best order depends on the input's shape. `x` is channels-last, and padded by half of the kernel.
at::Tensor pack_convolution(const at::Tensor& weight, std::int64_t stride, at::IntArrayRef input_shape);
at::Tensor packed_convolution(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                              std::int64_t stride);

}  // namespace promptherd
