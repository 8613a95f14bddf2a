// CLIP's text encoder (Radford et al. 2021): a causal transformer that normalizes before each block.
#pragma once

#include <optional>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/text_encoder.hpp"
#include "worker/engine/runtime/layers.hpp"

namespace promptherd {

class ClipEncoder : public TextEncoder {
 public:
  ClipEncoder(const ClipShape& shape, const Weights& weights);

  void keep(bool on_device) override;

  // The pooled text is the last state of the end token, after the projection if there is one.
  Conditions operator()(at::IntArrayRef ids, TextOutput output) const override;

 private:
  struct Layer {
    LayerNorm norm1;
    Linear qkv, out;
    LayerNorm norm2;
    Linear fc1, fc2;
  };

  ClipEncoder(const ClipShape& shape, const Weights& weights, const Weights& model);

  ClipShape shape_;
  Activation activation_;
  Reloadable<at::Tensor> tokens_;
  at::Tensor positions_;
  std::vector<Reloadable<Layer>> layers_;
  LayerNorm final_norm_;
  std::optional<Linear> projection_;
};

}  // namespace promptherd
