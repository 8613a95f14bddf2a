// The parts of an encoder that have a quick way on some device.
#pragma once

#include <cstdint>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/embed/encoder_shape.hpp"
#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/layers.hpp"

namespace promptherd {

// For texts that lie end to end. Each token sees all those of its own text.
class EncoderAttention {
 public:
  // With `is_ragged`, PyTorch's memory-efficient kernel takes all texts in one call.
  EncoderAttention(const std::vector<std::int64_t>& lengths, std::int64_t heads, bool is_ragged, at::Device device);

  // qkv: [N, 3 width]. Returns [N, width].
  at::Tensor operator()(const at::Tensor& qkv) const;

 private:
  // Each takes [N, 3, heads, head_width].
  at::Tensor plain(const at::Tensor& qkv) const;
  at::Tensor ragged(const at::Tensor& qkv) const;
  at::Tensor with_cpu_kernel(const at::Tensor& qkv) const;

  std::vector<std::int64_t> lengths_;
  std::vector<std::int64_t> starts_ = {0};  // With one more, for the end.
  std::int64_t heads_;
  at::Tensor lengths_on_device_;  // Both are defined only if it is ragged.
  at::Tensor starts_on_device_;
};

// layer_norm(x + addend), which may overwrite x.
class ResidualNorm {
 public:
  ResidualNorm(const at::Tensor& weight, const at::Tensor& bias, double eps);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& addend) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  double eps_;
  LayerNorm plain_;
};

// It may overwrite x.
at::Tensor gelu_over(const at::Tensor& x);

// Tries the quick ways against the plain ones. Returns whether attention is to be ragged.
bool tune_encoder_layers(const EncoderShape& shape, const Device& device);

}  // namespace promptherd
