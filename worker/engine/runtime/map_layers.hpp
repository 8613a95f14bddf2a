// The layers of feature maps, which are [B, C, H, W] in the memory format that tuning has chosen.
#pragma once

#include <cstdint>

#include "worker/engine/runtime/weights.hpp"

namespace promptherd {

// Padded so that a stride of 1 keeps the size.
class Conv2d {
 public:
  Conv2d(const at::Tensor& weight, at::Tensor bias, std::int64_t stride);
  Conv2d(const Weights& weights, std::int64_t in, std::int64_t out, std::int64_t kernel = 3, std::int64_t stride = 1);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor winograd(const at::Tensor& map) const;

  bool uses_winograd_;
  mutable at::Tensor weight_;  // For oneDNN, it is packed at the first call, which shows the input's shape.
  at::Tensor bias_;
  std::int64_t stride_;
};

struct Groups {
  std::int64_t count;
  double eps;
};

class GroupNorm {
 public:
  GroupNorm(const at::Tensor& weight, const at::Tensor& bias, Groups groups);
  GroupNorm(const Weights& weights, std::int64_t channels, Groups groups);

  at::Tensor operator()(const at::Tensor& x) const { return normalize(x, {}, false); }

  // silu(norm(x + shift)). shift: [B, C], or undefined.
  at::Tensor with_silu(const at::Tensor& x, const at::Tensor& shift = {}) const { return normalize(x, shift, true); }

 private:
  at::Tensor normalize(const at::Tensor& x, const at::Tensor& shift, bool silu) const;

  at::Tensor weight_;
  at::Tensor bias_;
  Groups groups_;
};

}  // namespace promptherd
