#pragma once

#include <memory>
#include <vector>

#include "worker/engine/image/clip.hpp"
#include "worker/engine/image/diffusion_model.hpp"
#include "worker/engine/image/unet.hpp"
#include "worker/engine/image/vae.hpp"

namespace promptherd {

struct Networks {
  std::vector<ClipEncoder> text_encoders;  // One, or SDXL's two.
  Unet unet;
  VaeDecoder vae;
  at::TensorOptions options;
  at::ScalarType vae_type;
  std::int64_t latent_channels;
  std::int64_t latent_scale;
};

// Text to image with classifier-free guidance, as diffusers' Stable Diffusion pipelines do it.
std::unique_ptr<DiffusionModel> make_pipeline(Networks networks);

}  // namespace promptherd
