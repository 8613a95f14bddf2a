// The conditional UNet of Stable Diffusion, with SDXL's added conditions (Podell et al. 2023).
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "worker/engine/image/transformer.hpp"

namespace promptherd {

// What the UNet is told about each image of a batch.
struct Conditions {
  at::Tensor text;    // [B, T, text_width]
  at::Tensor pooled;  // [B, projection], for SDXL alone.
};

class Unet {
 public:
  Unet(const UnetShape& shape, const Weights& weights);

  // All that depends on the conditions alone, and so serves every step. sizes: [B, 6] in fp32, which are the original
  // height and width, the top and left of the crop, and the final height and width.
  std::vector<at::Tensor> prepare(const Conditions& conditions, const at::Tensor& sizes) const;

  // latents: [B, latent_channels, H, W]; timesteps: [B] in fp32. Returns the shape of `latents`.
  at::Tensor operator()(const at::Tensor& latents, const at::Tensor& timesteps,
                        std::span<const at::Tensor> prepared) const;

 private:
  struct Embedder {
    Linear first, second;
    at::Tensor operator()(const at::Tensor& x) const { return second(at::silu(first(x))); }
  };

  struct Layer {
    ResnetBlock resnet;
    std::optional<SpatialTransformer> transformer{};
    at::Tensor operator()(const at::Tensor& x, const at::Tensor& time, std::span<const at::Tensor>& memories) const;
  };

  // The layers of one resolution, and the convolution on the way to the next.
  struct Stage {
    std::vector<Layer> layers;
    std::optional<Conv2d> resample;
  };

  std::int64_t time_width() const { return 4 * shape_.levels.front().channels; }
  Groups groups() const { return {shape_.norm_groups, shape_.norm_eps}; }
  Embedder read_embedder(const Weights& weights, std::int64_t in) const;
  Layer read_layer(const Weights& stage, std::int64_t index, std::int64_t in, const UnetLevel& level,
                   bool attends) const;
  at::Tensor sinusoids(const at::Tensor& values, std::int64_t width) const;

  UnetShape shape_;
  Embedder time_embedder_;
  std::optional<Embedder> added_embedder_;
  Conv2d conv_in_;
  std::vector<Stage> down_;
  std::vector<Layer> middle_;
  std::vector<Stage> up_;
  GroupNorm norm_out_;
  Conv2d conv_out_;
};

}  // namespace promptherd
