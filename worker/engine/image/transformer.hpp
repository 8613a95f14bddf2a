// The UNet's transformer (Rombach et al. 2022): each place of a feature map attends to the others, and to the text.
#pragma once

#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/blocks.hpp"

namespace promptherd {

class SpatialTransformer {
 public:
  SpatialTransformer(const Weights& weights, const UnetShape& shape, const UnetLevel& level);

  // map: [B, C, H, W]; text: [B, T, text_width].
  at::Tensor operator()(const at::Tensor& map, const at::Tensor& text) const;

 private:
  struct Attention {
    Linear q, k, v, out;
  };

  struct Block {
    LayerNorm norm1;
    Attention self;
    LayerNorm norm2;
    Attention cross;
    LayerNorm norm3;
    Linear expand, contract;
  };

  at::Tensor apply(const Attention& attention, const at::Tensor& x, const at::Tensor& context) const;

  std::int64_t heads_;
  bool upcast_;
  GroupNorm norm_;
  Linear in_;
  std::vector<Block> blocks_;
  Linear out_;
};

}  // namespace promptherd
