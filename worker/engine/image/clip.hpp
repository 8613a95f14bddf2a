// CLIP's text encoder (Radford et al. 2021): a causal transformer that normalizes before each block.
#pragma once

#include <optional>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/runtime/layers.hpp"

namespace promptherd {

class ClipEncoder {
 public:
  struct Encoding {
    at::Tensor last;         // [1, T, width], normalized. Stable Diffusion 1 and 2 attend to this,
    at::Tensor penultimate;  // and SDXL to what enters the last layer.
    at::Tensor pooled;       // [1, projection]. Undefined if the encoder has no projection.
  };

  ClipEncoder(const ClipShape& shape, const Weights& weights);
  Encoding operator()(const std::vector<std::int64_t>& ids) const;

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
  at::Tensor tokens_;
  at::Tensor positions_;
  std::vector<Layer> layers_;
  LayerNorm final_norm_;
  std::optional<Linear> projection_;
};

}  // namespace promptherd
