#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "common/base/params.hpp"
#include "worker/engine/image/checkpoint.hpp"
#include "worker/engine/runtime/engine.hpp"

namespace promptherd {

// In pixels.
struct ImageSize {
  std::int64_t width = 0;
  std::int64_t height = 0;

  std::int64_t area() const { return width * height; }
  auto operator<=>(const ImageSize&) const = default;
};

// One image to draw: a request, with diffusers' defaults for what it leaves open.
struct Drawing {
  Request request;
  ImageSize size;
  std::int64_t steps = 0;
  double guidance = 0;
  std::string format;
  Schedule schedule;
  std::string negative_prompt;
  PromptTokens tokens;
  std::optional<PromptTokens> negative_tokens;  // Empty if the image is not guided, or is guided away from zeros.

  // Without guidance the UNet sees the prompt alone, and a negative prompt has no effect.
  bool guided() const { return guidance > 1; }
};

// Refuses a request that can never be drawn with this checkpoint.
Drawing plan_drawing(const ImageCheckpoint& checkpoint, const Request& request);

// The parameters of its task, with this model's defaults.
Declaration declare(const ImageCheckpoint& checkpoint);

}  // namespace promptherd
