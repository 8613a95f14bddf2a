// FLUX.1's transformer. The text's tokens and the image's patches attend to each other, first with weights of their own
// (Esser et al. 2024) and then as one sequence. The time and the pooled text scale and shift each norm.
#pragma once

#include <optional>
#include <vector>

#include "worker/engine/image/blocks.hpp"
#include "worker/engine/image/denoiser.hpp"
#include "worker/engine/image/flux_layers.hpp"

namespace promptherd {

class FluxTransformer : public Denoiser {
 public:
  FluxTransformer(const FluxShape& shape, const Weights& weights);

  std::vector<at::Tensor> prepare(const Conditions& conditions, const BatchSettings& settings) const override;
  at::Tensor operator()(const at::Tensor& latents, const at::Tensor& timesteps, const at::Tensor& text_mask,
                        std::span<const at::Tensor> prepared) const override;

 private:
  struct Names;

  // The weights of a block for one kind of token.
  struct Stream {
    Linear modulation;
    Linear qkv;
    HeadNorms head_norms;
    Linear out, expand, contract;
  };

  struct DoubleBlock {
    Stream text, image;
  };

  // What all the blocks of one pass share.
  struct Pass {
    at::Tensor vector;  // [B, 1, width]: the SiLU of the time's and the conditions' embeddings.
    at::Tensor turns;
    AttentionOptions attention;
  };

  Stream read_stream(const Weights& block, const Names& names) const;
  at::Tensor rotary_turns(std::int64_t text_length, ImageSize latent_size) const;

  // These change the tokens in place.
  void run(const DoubleBlock& block, const Pass& pass, const at::Tensor& text, const at::Tensor& image) const;
  void run(const Stream& block, const Pass& pass, const at::Tensor& x) const;

  FluxShape shape_;
  Embedder time_embedder_;
  Embedder pooled_embedder_;
  std::optional<Embedder> guidance_embedder_;
  Linear text_in_;
  Linear image_in_;
  std::vector<DoubleBlock> double_blocks_;
  std::vector<Stream> single_blocks_;
  Linear final_modulation_;
  Linear image_out_;
};

}  // namespace promptherd
