#pragma once

#include <memory>

#include <ATen/ATen.h>

#include "worker/engine/runtime/weights.hpp"
#include "worker/engine/text/architecture.hpp"
#include "worker/engine/text/attention/attention.hpp"

namespace promptherd {

// A decoder-only transformer.
class Network {
 public:
  virtual ~Network() = default;

  // The logits of what follows each row: [rows, vocabulary].
  virtual at::Tensor forward(const Layout& layout, Attention& attention) const = 0;
};

// Both refuse a missing or misshapen tensor by name.
std::unique_ptr<Network> load_llama(const Architecture& shape, const Weights& weights);
std::unique_ptr<Network> load_gpt2(const Architecture& shape, const Weights& weights);

// The matrix that turns the last state into logits. A stored one wins over tying, as it does in transformers.
inline at::Tensor output_matrix(const Architecture& shape, const Weights& weights, const at::Tensor& embeddings) {
  if (shape.tied_embeddings && !weights.contains("lm_head.weight")) return embeddings;
  return weights.get("lm_head.weight", {shape.vocabulary, shape.width});
}

}  // namespace promptherd
