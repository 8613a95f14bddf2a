// The blocks that the text encoders, the denoisers and the VAE share. A feature map is [B, C, H, W].
#pragma once

#include <optional>

#include "worker/engine/runtime/layers.hpp"
#include "worker/engine/runtime/map_layers.hpp"

namespace promptherd {

// Two convolutions and a skip connection. In the UNet, `time` is added between the two: the SiLU of the time embedding,
// [B, time_width].
class ResnetBlock {
 public:
  ResnetBlock(const Weights& weights, std::int64_t in, std::int64_t out, Groups groups, std::int64_t time_width = 0);
  at::Tensor operator()(const at::Tensor& x, const at::Tensor& time = {}) const;

 private:
  GroupNorm norm1_;
  Conv2d conv1_;
  GroupNorm norm2_;
  Conv2d conv2_;
  std::optional<Linear> time_;
  std::optional<Conv2d> shortcut_;
};

// Two linear layers around a SiLU, which make an embedding of the time or of another condition.
class Embedder {
 public:
  Embedder(const Weights& weights, std::int64_t in, std::int64_t out)
      : first_(weights / "linear_1", in, out, true), second_(weights / "linear_2", out, out, true) {}
  at::Tensor operator()(const at::Tensor& x) const { return second_(at::silu(first_(x))); }

 private:
  Linear first_;
  Linear second_;
};

// values: [...] in fp32. Returns [..., width].
at::Tensor sinusoids(const at::Tensor& values, std::int64_t width, bool cosine_first = true,
                     double frequency_shift = 0);

struct AttentionOptions {
  at::Tensor bias{};  // Added to the scores, to which it broadcasts: [B, heads, N, M].
  bool causal = false;
  std::optional<double> scale{};  // In place of 1 / sqrt(d).
};

// softmax(q k^T / sqrt(d)) v for each head. q: [B, N, C]; k, v: [B, M, C]. Returns [B, N, C].
at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, std::int64_t heads,
                  const AttentionOptions& options = {});

// The same among the tokens of qkv: [B, N, 3 C].
at::Tensor attend_to_itself(const at::Tensor& qkv, std::int64_t heads, const AttentionOptions& options = {});

// [B, C, H, W] to [B, H W, C], and back to the shape of `like`. Channels-last, neither copies.
at::Tensor to_tokens(const at::Tensor& map);
at::Tensor to_map(const at::Tensor& tokens, const at::Tensor& like);

}  // namespace promptherd
