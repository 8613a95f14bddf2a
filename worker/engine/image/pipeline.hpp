#pragma once

#include <memory>
#include <vector>

#include "worker/engine/image/diffusion_model.hpp"
#include "worker/engine/image/text_encoder.hpp"
#include "worker/engine/image/vae.hpp"

namespace promptherd {

struct Networks {
  ImageFamily family;
  std::vector<std::unique_ptr<TextEncoder>> text_encoders;  // One, or SDXL's and FLUX's two.
  std::int64_t clip_window;
  std::unique_ptr<Denoiser> denoiser;
  VaeDecoder vae_decoder;
  Reloadable<VaeEncoder> vae_encoder;  // Most campaigns never need it.
  at::TensorOptions options;
  at::ScalarType vae_type;
  std::int64_t latent_channels;
  std::int64_t latent_scale;
};

// Text to image and image to image, as diffusers' pipelines do them. It takes the text encoders onto the device if
// there is room for them.
std::unique_ptr<DiffusionModel> make_pipeline(Networks networks);

}  // namespace promptherd
