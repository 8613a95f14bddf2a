#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/base/params.hpp"
#include "worker/engine/image/checkpoint.hpp"
#include "worker/engine/runtime/engine.hpp"
#include "worker/engine/vision/picture.hpp"

namespace promptherd {

// One image to draw: a request, with diffusers' defaults for what it leaves open.
struct Drawing {
  Request request;
  ImageSize size;
  std::int64_t steps = 0;
  double guidance = 0;
  double cfg_scale = 0;  // Of classifier-free guidance. FLUX.1-dev takes `guidance` as an input instead.
  double guidance_rescale = 0;
  std::int64_t clip_skip = 0;
  std::string format;
  std::string spacing;  // Empty for the model's.
  Schedule schedule;
  std::string negative_prompt;
  PromptTokens tokens;
  std::optional<PromptTokens> negative_tokens;  // Empty if the image is not guided, or is guided away from zeros.
  std::shared_ptr<const Picture> source;        // The picture to start from, at `size`. Null for noise.
  std::optional<double> strength;

  // Without guidance the denoiser sees the prompt alone, and a negative prompt has no effect.
  bool guided() const { return cfg_scale > 1; }
};

// Reads the request's picture, if it has one. Refuses a request that can never be drawn with this checkpoint.
Drawing plan_drawing(const ImageCheckpoint& checkpoint, const Request& request);

// The same for a campaign's parameters, without a prompt or a picture.
Drawing plan_campaign(const ImageCheckpoint& checkpoint, const Json& params);

// The parameters that this model takes, with the defaults that the server gives to a new campaign. Only the server
// reads long prompts whole and gives a Turbo model one step, so that a request means the same in every release.
Declaration declare(const ImageCheckpoint& checkpoint);

}  // namespace promptherd
