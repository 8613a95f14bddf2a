#pragma once

#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/device.hpp"
#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/runtime/weights.hpp"
#include "worker/engine/text/architecture.hpp"

namespace promptherd {

// A mixture of gated MLPs, of which a router picks a few for each token. Each expert takes all its tokens at once.
class Experts {
 public:
  // The checkpoint may have matrices for each expert, or two tensors for them all.
  Experts(const Architecture& shape, const Weights& weights);

  // router: [experts, width]. gate_and_up: [experts, 2 inner, width]. down: [experts, width, inner].
  Experts(const Architecture& shape, const at::Tensor& router, const at::Tensor& gate_and_up, const at::Tensor& down);

  // [tokens, width] to the same.
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  // A slot is one of a token's choices, and has the number token * chosen + choice.
  struct Routes {
    at::Tensor slots;   // Sorted by expert.
    at::Tensor bounds;  // [experts + 1]: where each expert's begin.
  };

  struct Expert {
    Linear gate_and_up;
    Linear down;
  };

  // Both give [slots, width].
  at::Tensor run_by_kernel(const at::Tensor& x, const Routes& routes) const;
  at::Tensor run_one_by_one(const at::Tensor& x, const Routes& routes) const;

  ExpertShape shape_;
  Activation activate_;
  Linear router_;
  at::Tensor numbers_;      // From 0 to the count of experts.
  at::Tensor gate_and_up_;  // These two are for the kernel,
  at::Tensor down_;
  std::vector<Expert> experts_;  // and these for a device without it.
};

// Tries our GPU kernel, if the model has experts. Without it the host waits once in each layer to learn how many tokens
// each expert has, which no CUDA graph can hold, so graphs are turned off. Call it before loading the network.
void tune_experts(const Architecture& shape, const Device& device);

}  // namespace promptherd
