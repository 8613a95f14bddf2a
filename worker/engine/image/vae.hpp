// The decoder of Stable Diffusion's autoencoder.
#pragma once

#include <optional>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/blocks.hpp"

namespace promptherd {

class VaeDecoder {
 public:
  VaeDecoder(const VaeShape& shape, const Weights& weights);

  // latents: [B, latent_channels, H, W], as the UNet scales them. Returns [B, 3, scale H, scale W], from -1 to 1.
  at::Tensor operator()(const at::Tensor& latents) const;

  // The same in bounded memory, from overlapping tiles that fade into each other as in diffusers' enable_tiling().
  // Each tile is normalized by itself, so the result differs a little. `tile_side` counts the image's pixels.
  at::Tensor tiled(const at::Tensor& latents, std::int64_t tile_side) const;

 private:
  struct Attention {
    GroupNorm norm;
    Linear q, k, v, out;
    at::Tensor operator()(const at::Tensor& map) const;
  };

  struct Stage {
    std::vector<ResnetBlock> resnets;
    std::optional<Conv2d> upsample;
  };

  Groups groups() const { return {shape_.norm_groups, 1e-6}; }
  Attention read_attention(const Weights& weights) const;

  VaeShape shape_;
  std::optional<Conv2d> post_quant_;
  Conv2d conv_in_;
  ResnetBlock before_attention_;
  std::optional<Attention> attention_;
  ResnetBlock after_attention_;
  std::vector<Stage> up_;
  GroupNorm norm_out_;
  Conv2d conv_out_;
};

}  // namespace promptherd
