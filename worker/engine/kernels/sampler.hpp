#pragma once

#include <cstdint>
#include <span>

namespace promptherd::kernels {

struct Draw {
  double temperature;
  std::int64_t top_k;
  double top_p;
  double min_p;
  double number;  // In [0, 1).
};

// Picks a token by the rules of text/sampler.cpp, or -1. Unless `allowed` is empty, it has a bit for each token.
std::int64_t pick_token(std::span<const float> logits, std::span<const std::uint32_t> allowed, const Draw& draw);

}  // namespace promptherd::kernels
