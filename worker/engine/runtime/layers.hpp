// The building blocks that networks share.
#pragma once

#include <cstdint>
#include <optional>

#include <ATen/ATen.h>

#include "worker/engine/runtime/weights.hpp"

namespace promptherd {

// x W^T + b.
class Linear {
 public:
  // weight: [out, in].
  explicit Linear(const at::Tensor& weight, std::optional<at::Tensor> bias = {});
  Linear(const Weights& weights, std::int64_t in, std::int64_t out, bool bias);

  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weight_;
  std::optional<at::Tensor> bias_;
};

class LayerNorm {
 public:
  LayerNorm(const Weights& weights, std::int64_t width, double eps);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  double eps_;
};

class RmsNorm {
 public:
  RmsNorm(const Weights& weights, std::int64_t width, double eps);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weight_;
  double eps_;
};

using Activation = at::Tensor (*)(const at::Tensor&);

// By the names of Hugging Face configurations: silu, swish, relu, gelu, quick_gelu, gelu_new or gelu_pytorch_tanh.
Activation activation_named(const std::string& name);

}  // namespace promptherd
