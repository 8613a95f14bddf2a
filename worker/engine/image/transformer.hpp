// The UNet's transformer (Rombach et al. 2022): each place of a feature map attends to the others, and to the text.
#pragma once

#include <span>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/blocks.hpp"

namespace promptherd {

// What is left of the prompts for the transformers that are still to run.
struct TextMemories {
  std::span<const at::Tensor> keys_and_values;
  at::Tensor mask;  // As Denoiser has it.
};

class SpatialTransformer {
 public:
  SpatialTransformer(const Weights& weights, const UnetShape& shape, const UnetLevel& level);

  // Appends each block's keys and values of the text, which is [B, T, text_width].
  void read(const at::Tensor& text, std::vector<at::Tensor>& memories) const;

  // map: [B, C, H, W]. Takes what read() made from the front of `memories`.
  at::Tensor operator()(const at::Tensor& map, TextMemories& memories) const;

 private:
  struct Block {
    LayerNorm norm1;
    Linear self_qkv, self_out;
    LayerNorm norm2;
    Linear cross_q, cross_kv, cross_out;
    LayerNorm norm3;
    Linear expand, contract;
  };

  at::Tensor widened(const at::Tensor& x) const { return upcast_ ? x.to(at::kFloat) : x; }

  std::int64_t heads_;
  bool upcast_;
  GroupNorm norm_;
  Linear in_;
  std::vector<Block> blocks_;
  Linear out_;
};

}  // namespace promptherd
