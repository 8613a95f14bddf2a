// The autoencoder of Stable Diffusion and FLUX.
#pragma once

#include <optional>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/blocks.hpp"

namespace promptherd {

// At the coarsest level of either half: two ResNet blocks with attention between them.
class VaeMiddle {
 public:
  VaeMiddle(const VaeShape& shape, const Weights& weights);
  at::Tensor operator()(const at::Tensor& map) const;

 private:
  struct Attention {
    GroupNorm norm;
    Linear q, k, v, out;
  };

  ResnetBlock before_;
  std::optional<Attention> attention_;
  ResnetBlock after_;
};

// The blocks of one resolution, and the convolution on the way to the next.
struct VaeStage {
  std::vector<ResnetBlock> resnets;
  std::optional<Conv2d> resample;
};

// Both halves work on the whole if `tile_side` is 0. Otherwise they work in bounded memory, on overlapping tiles of so
// many pixels that fade into each other, as in diffusers' enable_tiling(). Each tile is normalized by itself, so the
// result differs a little.
class VaeDecoder {
 public:
  VaeDecoder(const VaeShape& shape, const Weights& weights);

  // latents: [B, latent_channels, H, W], as the denoiser scales them. Returns [B, 3, scale H, scale W], from -1 to 1.
  at::Tensor operator()(const at::Tensor& latents, std::int64_t tile_side) const;

 private:
  at::Tensor whole(const at::Tensor& latents) const;

  VaeShape shape_;
  std::optional<Conv2d> post_quant_;
  Conv2d conv_in_;
  VaeMiddle middle_;
  std::vector<VaeStage> up_;
  GroupNorm norm_out_;
  Conv2d conv_out_;
};

class VaeEncoder {
 public:
  // Of the latents, in fp32 and as the denoiser scales them.
  struct Distribution {
    at::Tensor mean;
    at::Tensor deviation;
  };

  VaeEncoder(const VaeShape& shape, const Weights& weights);

  // image: [B, 3, H, W], from -1 to 1.
  Distribution operator()(const at::Tensor& image, std::int64_t tile_side) const;

 private:
  at::Tensor whole(const at::Tensor& image) const;

  VaeShape shape_;
  Conv2d conv_in_;
  std::vector<VaeStage> down_;
  VaeMiddle middle_;
  GroupNorm norm_out_;
  Conv2d conv_out_;
  std::optional<Conv2d> quant_;
};

}  // namespace promptherd
