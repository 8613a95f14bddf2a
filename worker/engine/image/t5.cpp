#include "worker/engine/image/t5.hpp"

#include <cmath>

#include "worker/engine/image/blocks.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// The residual stream of a trained T5 is beyond the range of fp16. There it stays in fp32, with the norms that read it
// and the products that feed it most.
at::Tensor beyond_fp16(const at::Tensor& x) { return x.scalar_type() == at::kHalf ? x.to(at::kFloat) : x; }

RmsNorm read_t5_norm(const Weights& weights, const T5Shape& shape) {
  return {beyond_fp16(weights.get("weight", {shape.width})), shape.norm_eps};
}

}  // namespace

T5Encoder::Layer T5Encoder::read_layer(const T5Shape& shape, const Weights& weights) {
  const std::int64_t width = shape.width;
  const std::int64_t heads = shape.heads * shape.head_width;
  const std::int64_t inner = shape.inner_width;
  const Weights attention = weights / "0.SelfAttention";
  const Weights dense = weights / "1.DenseReluDense";
  return {.norm1 = read_t5_norm(weights / "0.layer_norm", shape),
          .qkv = side_by_side(attention, width, {{"q", heads}, {"k", heads}, {"v", heads}}, false),
          .out = Linear(attention / "o", heads, width, false),
          .norm2 = read_t5_norm(weights / "1.layer_norm", shape),
          .expand = shape.gated ? side_by_side(dense, width, {{"wi_0", inner}, {"wi_1", inner}}, false)
                                : Linear(dense / "wi", width, inner, false),
          .contract = Linear(beyond_fp16(dense.get("wo.weight", {width, inner})))};
}

T5Encoder::T5Encoder(const T5Shape& shape, const Weights& weights)
    : shape_(shape),
      activation_(activation_named(shape.activation)),
      tokens_([shape, weights] {
        const char* name = weights.contains("encoder.embed_tokens.weight") ? "encoder.embed_tokens" : "shared";
        return (weights / name).get("weight", {shape.vocabulary, shape.width});
      }),
      bucket_biases_(weights.get("encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight",
                                 {shape.buckets, shape.heads})),
      final_norm_(read_t5_norm(weights / "encoder.final_layer_norm", shape)) {
  for (std::int64_t i = 0; i < shape.layers; ++i) {
    const Weights layer = weights / "encoder.block" / std::to_string(i) / "layer";
    layers_.emplace_back([shape, layer] { return read_layer(shape, layer); });
  }
}

void T5Encoder::keep(bool on_device) {
  tokens_.keep(on_device);
  for (Reloadable<Layer>& layer : layers_) layer.keep(on_device);
}

// Each direction has half of the buckets. Half of those hold one distance each, and the others grow geometrically.
// The logarithms are taken in fp32, since some distances fall on a boundary. Returns [1, heads, length, length].
at::Tensor T5Encoder::distance_bias(std::int64_t length) const {
  const std::int64_t half = shape_.buckets / 2;
  const std::int64_t exact = half / 2;
  const at::Tensor offsets = at::arange(1 - length, length, at::kLong);  // From the query to the key.
  const at::Tensor distances = offsets.abs();
  const double reach = std::log(static_cast<double>(shape_.max_distance) / static_cast<double>(exact));
  const at::Tensor growth = (distances.clamp_min(exact).to(at::kFloat) / exact).log() / reach * (half - exact);
  const at::Tensor far = (exact + growth.to(at::kLong)).clamp_max(half - 1);
  const at::Tensor buckets = at::where(distances < exact, distances, far) + (offsets > 0) * half;
  const at::Tensor biases = bucket_biases_.index_select(0, upload(buckets, bucket_biases_.device())).t().contiguous();
  return biases.unfold(1, length, 1).flip(1).contiguous().unsqueeze(0);
}

Conditions T5Encoder::operator()(at::IntArrayRef ids, TextOutput) const {
  const at::ScalarType type = bucket_biases_.scalar_type();
  const AttentionOptions attention{.bias = distance_bias(std::ssize(ids)), .scale = 1};
  const at::Tensor indices = upload(at::tensor(ids, at::kLong), bucket_biases_.device());
  const at::Tensor x = beyond_fp16(tokens_.get().index_select(0, indices)).unsqueeze(0);
  at::Tensor change;  // What the next norm adds to x.
  for (const Reloadable<Layer>& each : layers_) {
    const Layer layer = each.get();
    change = layer.out(attend_to_itself(layer.qkv(layer.norm1(x, change).to(type)), shape_.heads, attention));
    const at::Tensor h = beyond_fp16(layer.expand(layer.norm2(x, beyond_fp16(change)).to(type)));
    change = layer.contract(shape_.gated ? gate_by_first_half(h, activation_) : activation_(h));
  }
  return {final_norm_(x, change).to(type)};
}

}  // namespace promptherd
