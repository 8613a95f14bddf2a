#include "worker/engine/image/transformer.hpp"

namespace promptherd {
namespace {

constexpr double layer_norm_eps = 1e-5;
constexpr double group_norm_eps = 1e-6;

// A 1x1 convolution of a map is a linear layer on its tokens.
Linear read_projection(const Weights& weights, std::int64_t width, bool linear) {
  if (linear) return {weights, width, width, true};
  return Linear(weights.get("weight", {width, width, 1, 1}).view({width, width}), weights.get("bias", {width}));
}

at::Tensor geglu(const at::Tensor& x) {
  const auto halves = x.chunk(2, -1);
  return halves[0] * at::gelu(halves[1]);
}

}  // namespace

SpatialTransformer::SpatialTransformer(const Weights& weights, const UnetShape& shape, const UnetLevel& level)
    : heads_(level.heads),
      upcast_(shape.upcast_attention),
      norm_(weights / "norm", level.channels, {shape.norm_groups, group_norm_eps}),
      in_(read_projection(weights / "proj_in", level.channels, shape.linear_projection)),
      out_(read_projection(weights / "proj_out", level.channels, shape.linear_projection)) {
  const std::int64_t width = level.channels;
  const auto attention = [width](const Weights& own, std::int64_t context_width) {
    return Attention{.q = Linear(own / "to_q", width, width, false),
                     .k = Linear(own / "to_k", context_width, width, false),
                     .v = Linear(own / "to_v", context_width, width, false),
                     .out = Linear(own / "to_out.0", width, width, true)};
  };
  for (std::int64_t i = 0; i < level.depth; ++i) {
    const Weights block = weights / "transformer_blocks" / std::to_string(i);
    blocks_.push_back({.norm1 = LayerNorm(block / "norm1", width, layer_norm_eps),
                       .self = attention(block / "attn1", width),
                       .norm2 = LayerNorm(block / "norm2", width, layer_norm_eps),
                       .cross = attention(block / "attn2", shape.text_width),
                       .norm3 = LayerNorm(block / "norm3", width, layer_norm_eps),
                       .expand = Linear(block / "ff.net.0.proj", width, 8 * width, true),
                       .contract = Linear(block / "ff.net.2", 4 * width, width, true)});
  }
}

at::Tensor SpatialTransformer::apply(const Attention& attention, const at::Tensor& x, const at::Tensor& context) const {
  const at::ScalarType type = upcast_ ? at::kFloat : x.scalar_type();
  const at::Tensor q = attention.q(x).to(type);
  const at::Tensor k = attention.k(context).to(type);
  const at::Tensor v = attention.v(context).to(type);
  return attention.out(attend(q, k, v, heads_).to(x.scalar_type()));
}

at::Tensor SpatialTransformer::operator()(const at::Tensor& map, const at::Tensor& text) const {
  at::Tensor x = in_(to_tokens(norm_(map)));  // [B, H W, C]
  for (const Block& block : blocks_) {
    const at::Tensor h = block.norm1(x);
    x += apply(block.self, h, h);
    x += apply(block.cross, block.norm2(x), text);
    x += block.contract(geglu(block.expand(block.norm3(x))));
  }
  return map + to_map(out_(x), map);
}

}  // namespace promptherd
