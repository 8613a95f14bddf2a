// The building blocks that networks share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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
  at::Tensor weight_;  // As it was given, or packed for oneDNN, or in the three dimensions of in_panels().
  std::optional<at::Tensor> bias_;
};

// Several projections of one input, by name and width, as one product whose results lie side by side.
Linear side_by_side(const Weights& weights, std::int64_t in,
                    const std::vector<std::pair<std::string, std::int64_t>>& projections, bool bias);

// Both norms first add `addend` to x in place, if it is defined. On a GPU that saves a pass over the residual stream.
class LayerNorm {
 public:
  LayerNorm(const at::Tensor& weight, const at::Tensor& bias, double eps);
  LayerNorm(const Weights& weights, std::int64_t width, double eps);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& addend = {}) const;

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  double eps_;
};

class RmsNorm {
 public:
  RmsNorm(const at::Tensor& weight, double eps);
  RmsNorm(const Weights& weights, std::int64_t width, double eps);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& addend = {}) const;

  const at::Tensor& weight() const { return weight_; }
  double eps() const { return eps_; }

 private:
  at::Tensor weight_;
  double eps_;
};

using Activation = at::Tensor (*)(const at::Tensor&);

// By the names of Hugging Face configurations: silu, swish, relu, gelu, quick_gelu, gelu_new or gelu_pytorch_tanh.
Activation activation_named(const std::string& name);

// With a and b the halves of x's last dimension: activate(a) b, and a gelu(b).
at::Tensor gate_by_first_half(const at::Tensor& x, Activation activate);
at::Tensor gate_by_gelu_of_second_half(const at::Tensor& x);

}  // namespace promptherd
