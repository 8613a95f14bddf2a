#include "worker/engine/image/blocks.hpp"

namespace promptherd {

Conv2d::Conv2d(const Weights& weights, std::int64_t in, std::int64_t out, std::int64_t kernel, std::int64_t stride)
    : weight_(weights.get("weight", {out, in, kernel, kernel})), bias_(weights.get("bias", {out})), stride_(stride) {}

at::Tensor Conv2d::operator()(const at::Tensor& x) const {
  const std::int64_t padding = weight_.size(-1) / 2;
  return at::conv2d(x, weight_, bias_, {stride_, stride_}, at::IntArrayRef{padding, padding});
}

GroupNorm::GroupNorm(const Weights& weights, std::int64_t channels, Groups groups)
    : weight_(weights.get("weight", {channels})), bias_(weights.get("bias", {channels})), groups_(groups) {}

at::Tensor GroupNorm::operator()(const at::Tensor& x) const {
  return at::group_norm(x, groups_.count, weight_, bias_, groups_.eps);
}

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
  at::Tensor h = conv1_(at::silu(norm1_(x)));
  if (time_) h += (*time_)(at::silu(time)).unsqueeze(-1).unsqueeze(-1);
  h = at::silu(norm2_(h));
  return conv2_(h).add_(shortcut_ ? (*shortcut_)(x) : x);
}

at::Tensor attend(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, std::int64_t heads, bool causal) {
  const auto split = [heads](const at::Tensor& x) { return x.unflatten(-1, {heads, -1}).transpose(1, 2); };
  return at::scaled_dot_product_attention(split(q), split(k), split(v), {}, 0, causal).transpose(1, 2).flatten(2);
}

at::Tensor to_tokens(const at::Tensor& map) { return map.flatten(2).transpose(1, 2).contiguous(); }

at::Tensor to_map(const at::Tensor& tokens, const at::Tensor& like) {
  return tokens.transpose(1, 2).contiguous().view(like.sizes());
}

}  // namespace promptherd
