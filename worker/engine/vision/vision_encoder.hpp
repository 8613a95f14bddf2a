#pragma once

#include <memory>
#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/vision/pixels.hpp"

namespace promptherd {

// Turns tiles into the embeddings that take the place of their tokens: SigLIP, and then the family's connector.
class VisionEncoder {
 public:
  // Refuses a missing or misshapen tensor by name.
  VisionEncoder(const std::shared_ptr<const VisionModel>& model, const Weights& weights);

  // [tiles * tile_tokens, the decoder's width]. It does not wait for the device.
  at::Tensor operator()(std::span<const Pixels* const> tiles) const;

 private:
  struct Layer {
    LayerNorm attention_norm;
    Linear qkv, attention_output;
    LayerNorm mlp_norm;
    Linear up, down;
  };

  VisionEncoder(std::shared_ptr<const VisionModel> model, const Weights& siglip, const Weights& connector);

  at::Tensor encode(const at::Tensor& bytes) const;
  at::Tensor connect(const at::Tensor& states) const;

  std::shared_ptr<const VisionModel> model_;
  Activation activate_;
  at::Tensor positions_;
  at::Tensor colours_;  // [2, 3] in fp32: the scale, and the shift.
  Linear patch_embedding_;
  std::vector<Layer> layers_;
  LayerNorm final_norm_;
  at::Tensor connector_gain_;  // In fp32. Only an averaging connector has it.
  Linear projection_;
};

}  // namespace promptherd
