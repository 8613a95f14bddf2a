#include "worker/engine/image/clip.hpp"

#include <algorithm>

#include "worker/engine/image/blocks.hpp"
#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {

// transformers 5 saves an encoder that has no projection without the prefix.
ClipEncoder::ClipEncoder(const ClipShape& shape, const Weights& weights)
    : ClipEncoder(shape, weights,
                  weights.contains("embeddings.token_embedding.weight") ? weights : weights / "text_model") {}

ClipEncoder::ClipEncoder(const ClipShape& shape, const Weights& weights, const Weights& model)
    : shape_(shape),
      activation_(activation_named(shape.activation)),
      tokens_(model.get("embeddings.token_embedding.weight", {shape.vocabulary, shape.width})),
      positions_(model.get("embeddings.position_embedding.weight", {shape.positions, shape.width})),
      final_norm_(model / "final_layer_norm", shape.width, shape.norm_eps) {
  const std::int64_t width = shape.width;
  for (std::int64_t i = 0; i < shape.layers; ++i) {
    const Weights layer = model / "encoder.layers" / std::to_string(i);
    layers_.push_back({.norm1 = LayerNorm(layer / "layer_norm1", width, shape.norm_eps),
                       .qkv = side_by_side(layer / "self_attn", width,
                                           {{"q_proj", width}, {"k_proj", width}, {"v_proj", width}}, true),
                       .out = Linear(layer / "self_attn.out_proj", width, width, true),
                       .norm2 = LayerNorm(layer / "layer_norm2", width, shape.norm_eps),
                       .fc1 = Linear(layer / "mlp.fc1", width, shape.inner_width, true),
                       .fc2 = Linear(layer / "mlp.fc2", shape.inner_width, width, true)});
  }
  // When transformers 5.9 saves an encoder that it has loaded, it gives the projection the prefix too.
  const Weights& owner = model.contains("text_projection.weight") ? model : weights;
  if (shape.projection) projection_.emplace(owner / "text_projection", width, *shape.projection, false);
}

ClipEncoder::Encoding ClipEncoder::operator()(const std::vector<std::int64_t>& ids) const {
  Encoding encoding;
  const at::Tensor indices = upload(at::tensor(ids, at::kLong), tokens_.device());
  at::Tensor x = (tokens_.index_select(0, indices) + positions_.narrow(0, 0, std::ssize(ids))).unsqueeze(0);
  for (const Layer& layer : layers_) {
    encoding.penultimate = x;
    x = x + layer.out(attend_to_itself(layer.qkv(layer.norm1(x)), shape_.heads, true));
    x = x + layer.fc2(activation_(layer.fc1(layer.norm2(x))));
  }
  encoding.last = final_norm_(x);
  if (projection_) {
    const auto end = shape_.end_token ? std::ranges::find(ids, *shape_.end_token) : std::ranges::max_element(ids);
    encoding.pooled = (*projection_)(encoding.last.select(1, end == ids.end() ? 0 : end - ids.begin()));
  }
  return encoding;
}

}  // namespace promptherd
