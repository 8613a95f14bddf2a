// The steps between FLUX's matrix products. On a GPU, each is one pass over memory.
#pragma once

#include <cstdint>

#include <ATen/ATen.h>

namespace promptherd {

// layer_norm(x) (1 + scale) + shift. x: [B, N, width]; shift, scale: [B, 1, width], parts of one tensor's rows.
at::Tensor modulate(const at::Tensor& x, const at::Tensor& shift, const at::Tensor& scale);

// The RMS norms of each head's query and key, and their rotary embedding.
class HeadNorms {
 public:
  // Both are [head_width].
  HeadNorms(const at::Tensor& query_weight, const at::Tensor& key_weight)
      : weights_(at::stack({query_weight, key_weight})) {}

  // Writes qkv: [B, N, 3 width] into joint: [B, M, 3 width] from the token `first` on. The two may be one tensor.
  // turns: [M, head_width / 2, 2] in fp32, the cosine and the sine by which each pair of neighbours is turned.
  void place(const at::Tensor& qkv, const at::Tensor& turns, const at::Tensor& joint, std::int64_t first) const;

 private:
  at::Tensor weights_;
};

// Goes through both, for the trial of their kernels.
at::Tensor sample_flux_layers(at::TensorOptions options);

}  // namespace promptherd
