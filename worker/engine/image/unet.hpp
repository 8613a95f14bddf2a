// The conditional UNet of Stable Diffusion, with SDXL's added conditions (Podell et al. 2023).
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "worker/engine/image/denoiser.hpp"
#include "worker/engine/image/transformer.hpp"

namespace promptherd {

class Unet : public Denoiser {
 public:
  Unet(const UnetShape& shape, const Weights& weights);

  std::vector<at::Tensor> prepare(const Conditions& conditions, const BatchSettings& settings) const override;
  at::Tensor operator()(const at::Tensor& latents, const at::Tensor& timesteps, const at::Tensor& text_mask,
                        std::span<const at::Tensor> prepared) const override;

 private:
  struct Layer {
    ResnetBlock resnet;
    std::optional<SpatialTransformer> transformer{};
    at::Tensor operator()(const at::Tensor& x, const at::Tensor& time, TextMemories& memories) const;
  };

  // The layers of one resolution, and the convolution on the way to the next.
  struct Stage {
    std::vector<Layer> layers;
    std::optional<Conv2d> resample;
  };

  std::int64_t time_width() const { return 4 * shape_.levels.front().channels; }
  Groups groups() const { return {shape_.norm_groups, shape_.norm_eps}; }
  Layer read_layer(const Weights& stage, std::int64_t index, std::int64_t in, const UnetLevel& level,
                   bool attends) const;
  at::Tensor waves(const at::Tensor& values, std::int64_t width) const {
    return sinusoids(values, width, shape_.cosine_first, shape_.frequency_shift);
  }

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
