#pragma once

#include <memory>

#include <ATen/ATen.h>

#include "worker/engine/runtime/weights.hpp"
#include "worker/engine/text/architecture.hpp"
#include "worker/engine/text/attention/attention.hpp"

namespace promptherd {

// A decoder-only transformer. Either call puts all the layout's tokens into the cache, and answers for its outputs.
class Network {
 public:
  virtual ~Network() = default;

  // After the final norm: [outputs, width].
  virtual at::Tensor states(const Layout& layout, Attention& attention) const = 0;

  // The logits of what follows: [outputs, vocabulary]. It needs an architecture that has a head.
  virtual at::Tensor forward(const Layout& layout, Attention& attention) const = 0;
};

// Refuses a missing or misshapen tensor by name.
std::unique_ptr<Network> load_network(const Architecture& shape, const Weights& weights);

}  // namespace promptherd
