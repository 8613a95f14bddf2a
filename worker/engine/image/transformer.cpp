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

}  // namespace

SpatialTransformer::SpatialTransformer(const Weights& weights, const UnetShape& shape, const UnetLevel& level)
    : heads_(level.heads),
      upcast_(shape.upcast_attention),
      norm_(weights / "norm", level.channels, {shape.norm_groups, group_norm_eps}),
      in_(read_projection(weights / "proj_in", level.channels, shape.linear_projection)),
      out_(read_projection(weights / "proj_out", level.channels, shape.linear_projection)) {
  const std::int64_t width = level.channels;
  for (std::int64_t i = 0; i < level.depth; ++i) {
    const Weights block = weights / "transformer_blocks" / std::to_string(i);
    blocks_.push_back(
        {.norm1 = LayerNorm(block / "norm1", width, layer_norm_eps),
         .self_qkv = side_by_side(block / "attn1", width, {{"to_q", width}, {"to_k", width}, {"to_v", width}}, false),
         .self_out = Linear(block / "attn1.to_out.0", width, width, true),
         .norm2 = LayerNorm(block / "norm2", width, layer_norm_eps),
         .cross_q = Linear(block / "attn2.to_q", width, width, false),
         .cross_kv = side_by_side(block / "attn2", shape.text_width, {{"to_k", width}, {"to_v", width}}, false),
         .cross_out = Linear(block / "attn2.to_out.0", width, width, true),
         .norm3 = LayerNorm(block / "norm3", width, layer_norm_eps),
         .expand = Linear(block / "ff.net.0.proj", width, 8 * width, true),
         .contract = Linear(block / "ff.net.2", 4 * width, width, true)});
  }
}

void SpatialTransformer::read(const at::Tensor& text, std::vector<at::Tensor>& memories) const {
  for (const Block& block : blocks_) memories.push_back(widened(block.cross_kv(text)));
}

at::Tensor SpatialTransformer::operator()(const at::Tensor& map, TextMemories& memories) const {
  at::Tensor x = in_(to_tokens(norm_(map)));  // [B, H W, C]
  const at::ScalarType type = x.scalar_type();
  at::Tensor change;  // What the next norm adds to x.
  for (const Block& block : blocks_) {
    const auto text = memories.keys_and_values.front().chunk(2, -1);
    memories.keys_and_values = memories.keys_and_values.subspan(1);
    change = block.self_out(attend_to_itself(widened(block.self_qkv(block.norm1(x, change))), heads_).to(type));
    const at::Tensor queries = widened(block.cross_q(block.norm2(x, change)));
    change = block.cross_out(attend(queries, text[0], text[1], heads_, {.bias = memories.mask}).to(type));
    change = block.contract(gate_by_gelu_of_second_half(block.expand(block.norm3(x, change))));
  }
  if (change.defined()) x += change;
  return to_map(out_(x), map).add_(map);
}

}  // namespace promptherd
