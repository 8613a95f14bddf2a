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
      tokens_(
          [shape, model] { return model.get("embeddings.token_embedding.weight", {shape.vocabulary, shape.width}); }),
      positions_(model.get("embeddings.position_embedding.weight", {shape.positions, shape.width})),
      final_norm_(model / "final_layer_norm", shape.width, shape.norm_eps) {
  const std::int64_t width = shape.width;
  for (std::int64_t i = 0; i < shape.layers; ++i) {
    layers_.emplace_back([shape, width, layer = model / "encoder.layers" / std::to_string(i)] {
      return Layer{.norm1 = LayerNorm(layer / "layer_norm1", width, shape.norm_eps),
                   .qkv = side_by_side(layer / "self_attn", width,
                                       {{"q_proj", width}, {"k_proj", width}, {"v_proj", width}}, true),
                   .out = Linear(layer / "self_attn.out_proj", width, width, true),
                   .norm2 = LayerNorm(layer / "layer_norm2", width, shape.norm_eps),
                   .fc1 = Linear(layer / "mlp.fc1", width, shape.inner_width, true),
                   .fc2 = Linear(layer / "mlp.fc2", shape.inner_width, width, true)};
    });
  }
  // When transformers 5.9 saves an encoder that it has loaded, it gives the projection the prefix too.
  const Weights& owner = model.contains("text_projection.weight") ? model : weights;
  if (shape.projection) projection_.emplace(owner / "text_projection", width, *shape.projection, false);
}

void ClipEncoder::keep(bool on_device) {
  tokens_.keep(on_device);
  for (Reloadable<Layer>& layer : layers_) layer.keep(on_device);
}

Conditions ClipEncoder::operator()(at::IntArrayRef ids, TextOutput output) const {
  const at::Tensor indices = upload(at::tensor(ids, at::kLong), positions_.device());
  at::Tensor x = (tokens_.get().index_select(0, indices) + positions_.narrow(0, 0, std::ssize(ids))).unsqueeze(0);
  at::Tensor text = x;
  for (std::int64_t i = 0; i < shape_.layers; ++i) {
    const Layer layer = layers_[i].get();
    x = x + layer.out(attend_to_itself(layer.qkv(layer.norm1(x)), shape_.heads, {.causal = true}));
    x = x + layer.fc2(activation_(layer.fc1(layer.norm2(x))));
    if (i + output.skipped_layers < shape_.layers) text = x;
  }
  const auto* end = shape_.end_token ? std::ranges::find(ids, *shape_.end_token) : std::ranges::max_element(ids);
  const at::Tensor pooled = final_norm_(x).select(1, end == ids.end() ? 0 : end - ids.begin());
  return {output.normalized ? final_norm_(text) : text, projection_ ? (*projection_)(pooled) : pooled};
}

}  // namespace promptherd
