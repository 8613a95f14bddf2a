// The CPU kernels of an encoder such as BERT. The terms of kernels.hpp hold for them.
#pragma once

#include <cstdint>

#include "worker/engine/kernels/kernels.hpp"

namespace promptherd::kernels {

// x = gelu(x). x: [rows, width].
void apply_gelu(Numbers x, std::int64_t width, Range rows);

// x = layer_norm(x + addend).
struct ResidualNorm {
  Numbers x, addend;     // [rows, width]
  Numbers weight, bias;  // [width]
  std::int64_t width;
  double eps;
};
void add_and_normalize(const ResidualNorm& task, Range rows);

// Attention in which each token sees all the tokens of its text. In fp32.
struct TextAttention {
  const float* qkv;  // [tokens, 3, heads, head_width]
  float* out;        // [tokens, heads, head_width]
  std::int64_t heads;
  std::int64_t head_width;  // A multiple of panel_width.
};
void attend_within_text(const TextAttention& task, Range tokens, std::int64_t head);

}  // namespace promptherd::kernels
