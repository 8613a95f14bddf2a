// The layers that have a GPU kernel of ours. Each gives an undefined tensor where its kernel is off or does not suit.
#pragma once

#include <cstdint>

#include <ATen/ATen.h>

namespace promptherd::cuda {

// Adds `addend` to x in place if it is defined. Returns the layer norm of that, or without a bias its RMS norm.
at::Tensor add_and_normalize(const at::Tensor& x, const at::Tensor& addend, const at::Tensor& weight,
                             const at::Tensor& bias, double eps);

// With a and b the halves of x's last dimension: a gelu(b), or else silu(a) b.
at::Tensor gate(const at::Tensor& x, bool gelu_of_second);

struct GroupNormSettings {
  at::Tensor weight;
  at::Tensor bias;
  std::int64_t groups;
  double eps;
  bool silu;
};

// x: a channels-last map. shift: [B, C] to add first, or undefined.
at::Tensor group_norm(const at::Tensor& x, const at::Tensor& shift, const GroupNormSettings& settings);

}  // namespace promptherd::cuda
