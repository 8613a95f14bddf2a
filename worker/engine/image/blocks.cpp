#include "worker/engine/image/blocks.hpp"

#include <cmath>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {

ResnetBlock::ResnetBlock(const Weights& weights, std::int64_t in, std::int64_t out, Groups groups,
                         std::int64_t time_width)
    : norm1_(weights / "norm1", in, groups),
      conv1_(weights / "conv1", in, out),
      norm2_(weights / "norm2", out, groups),
      conv2_(weights / "conv2", out, out) {
  if (time_width != 0) time_.emplace(weights / "time_emb_proj", time_width, out, true);
  if (in != out) shortcut_.emplace(weights / "conv_shortcut", in, out, 1);
}

at::Tensor ResnetBlock::operator()(const at::Tensor& x, const at::Tensor& time) const {
  const at::Tensor h = norm2_.with_silu(conv1_(norm1_.with_silu(x)), time_ ? (*time_)(time) : at::Tensor());
  return conv2_(h).add_(shortcut_ ? (*shortcut_)(x) : x);
}

at::Tensor sinusoids(const at::Tensor& values, std::int64_t width, bool cosine_first, double frequency_shift) {
  const std::int64_t half = width / 2;
  const at::Tensor exponents =
      -std::log(10000.0) * at::arange(half, values.options()) / (static_cast<double>(half) - frequency_shift);
  const at::Tensor angles = values.unsqueeze(-1) * exponents.exp();
  const at::Tensor waves =
      cosine_first ? at::cat({angles.cos(), angles.sin()}, -1) : at::cat({angles.sin(), angles.cos()}, -1);
  return at::constant_pad_nd(waves, {0, width % 2});
}

at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, std::int64_t heads,
                  const AttentionOptions& options) {
  const auto split = [heads](const at::Tensor& x) { return x.unflatten(-1, {heads, -1}).transpose(1, 2); };
  const auto bias = options.bias.defined() ? std::optional(options.bias.type_as(q)) : std::nullopt;
  return at::scaled_dot_product_attention(split(q), split(k), split(v), bias, 0, options.causal, options.scale)
      .transpose(1, 2)
      .flatten(2);
}

at::Tensor attend_to_itself(const at::Tensor& qkv, std::int64_t heads, const AttentionOptions& options) {
  const auto parts = qkv.chunk(3, -1);
  return attend(parts[0], parts[1], parts[2], heads, options);
}

at::Tensor to_tokens(const at::Tensor& map) { return map.permute({0, 2, 3, 1}).contiguous().flatten(1, 2); }

at::Tensor to_map(const at::Tensor& tokens, const at::Tensor& like) {
  return tokens.unflatten(1, like.sizes().slice(2)).permute({0, 3, 1, 2}).contiguous(map_format());
}

}  // namespace promptherd
