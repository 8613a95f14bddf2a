// The network that a sampler asks: a UNet, or FLUX's transformer.
#pragma once

#include <span>
#include <vector>

#include <ATen/ATen.h>

#include "worker/engine/image/architecture.hpp"

namespace promptherd {

// What the text encoders made of the prompt of each row of a batch.
struct Conditions {
  at::Tensor text;    // [B, T, text_width]
  at::Tensor pooled;  // [B, pooled_width]. Undefined for Stable Diffusion 1 and 2.
};

struct BatchSettings {
  ImageSize size;
  ImageSize latent_size;
  at::Tensor guidance;  // [B], in fp32.
};

class Denoiser {
 public:
  virtual ~Denoiser() = default;

  // All that does not depend on the latents or the time, and so serves every step.
  virtual std::vector<at::Tensor> prepare(const Conditions& conditions, const BatchSettings& settings) const = 0;

  // latents: [B, latent_channels, H, W]; timesteps: [B] in fp32. Returns the shape of `latents`.
  // `text_mask` is undefined unless the texts differ in length. It is then [B, 1, 1, T]: 0, and beyond a text's end
  // minus infinity.
  virtual at::Tensor operator()(const at::Tensor& latents, const at::Tensor& timesteps, const at::Tensor& text_mask,
                                std::span<const at::Tensor> prepared) const = 0;
};

}  // namespace promptherd
