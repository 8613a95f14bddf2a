#include "worker/engine/vision/vision_encoder.hpp"

#include <algorithm>
#include <string>

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

// Under the first prefix that has the tensor. If none has, the refusal names the usual place.
Weights under_prefix(const Weights& weights, const std::vector<std::string>& prefixes, const std::string& tensor) {
  const auto found =
      std::ranges::find_if(prefixes, [&](const std::string& prefix) { return (weights / prefix).contains(tensor); });
  return weights / (found == prefixes.end() ? prefixes.front() : *found);
}

// [B, rows, columns, C] to [B, squares, side * side, C], with the squares and their cells row by row. What is left over
// at the edges is dropped.
at::Tensor in_squares(const at::Tensor& grid, std::int64_t side) {
  const std::int64_t count = grid.size(1) / side;
  return grid.narrow(1, 0, count * side)
      .narrow(2, 0, count * side)
      .unflatten(2, {count, side})
      .unflatten(1, {count, side})
      .transpose(2, 3)
      .reshape({grid.size(0), count * count, side * side, grid.size(3)});
}

// A convolution whose stride is its size is a product with each patch.
Linear read_patch_embedding(const SiglipShape& shape, const Weights& weights) {
  const at::Tensor kernel = weights.get("weight", {shape.width, 3, shape.patch_side, shape.patch_side});
  return Linear(kernel.permute({0, 2, 3, 1}).flatten(1).contiguous(), weights.get("bias", {shape.width}));
}

Linear read_projection(const VisionModel& model, const Weights& weights) {
  const ConnectorShape& shape = model.connector;
  const std::int64_t in = model.encoder.width;
  if (shape.kind == ConnectorShape::Kind::averaging)
    return Linear(weights.get("mm_input_projection_weight", {in, shape.width}).t().contiguous());
  return {weights / "modality_projection.proj", in * shape.square_side * shape.square_side, shape.width, false};
}

at::Tensor attend_within_tiles(const at::Tensor& qkv, std::int64_t heads) {
  const auto parts = qkv.unflatten(-1, {3, heads, -1}).permute({2, 0, 3, 1, 4}).unbind();  // [B, heads, patches, D]
  return at::scaled_dot_product_attention(parts[0], parts[1], parts[2]).transpose(1, 2).flatten(2);
}

}  // namespace

VisionEncoder::VisionEncoder(const std::shared_ptr<const VisionModel>& model, const Weights& weights)
    : VisionEncoder(model, under_prefix(weights, model->encoder.prefixes, "post_layernorm.weight"),
                    under_prefix(weights, model->connector.prefixes, "mm_input_projection_weight")) {}

VisionEncoder::VisionEncoder(std::shared_ptr<const VisionModel> model, const Weights& siglip, const Weights& connector)
    : model_(std::move(model)),
      activate_(activation_named(model_->encoder.activation)),
      positions_(
          siglip.get("embeddings.position_embedding.weight",
                     {model_->encoder.patches_a_side() * model_->encoder.patches_a_side(), model_->encoder.width})),
      colours_(at::stack({at::tensor(model_->scale), at::tensor(model_->shift)}).to(positions_.device(), at::kFloat)),
      patch_embedding_(read_patch_embedding(model_->encoder, siglip / "embeddings.patch_embedding")),
      final_norm_(siglip / "post_layernorm", model_->encoder.width, model_->encoder.norm_eps),
      projection_(read_projection(*model_, connector)) {
  const SiglipShape& shape = model_->encoder;
  const std::int64_t width = shape.width;
  for (std::int64_t i = 0; i < shape.layers; ++i) {
    const Weights layer = siglip / "encoder.layers" / std::to_string(i);
    layers_.push_back(
        {LayerNorm(layer / "layer_norm1", width, shape.norm_eps),
         side_by_side(layer / "self_attn", width, {{"q_proj", width}, {"k_proj", width}, {"v_proj", width}}, true),
         Linear(layer / "self_attn.out_proj", width, width, true),
         LayerNorm(layer / "layer_norm2", width, shape.norm_eps),
         Linear(layer / "mlp.fc1", width, shape.mlp_width, true),
         Linear(layer / "mlp.fc2", shape.mlp_width, width, true)});
  }
  if (model_->connector.kind == ConnectorShape::Kind::averaging)
    connector_gain_ = connector.get("mm_soft_emb_norm.weight", {width}).to(at::kFloat) + 1;
}

// [B, side, side, 3] to [B, patches, width].
at::Tensor VisionEncoder::encode(const at::Tensor& bytes) const {
  const SiglipShape& shape = model_->encoder;
  const at::Tensor patches = at::addcmul(colours_[1], in_squares(bytes, shape.patch_side).to(at::kFloat), colours_[0]);
  const at::Tensor x = patch_embedding_(patches.flatten(2).to(positions_.scalar_type()));
  at::Tensor change = positions_.expand_as(x).contiguous();  // What the next norm adds to x.
  for (const Layer& layer : layers_) {
    change = layer.attention_output(attend_within_tiles(layer.qkv(layer.attention_norm(x, change)), shape.heads));
    change = layer.down(activate_(layer.up(layer.mlp_norm(x, change))));
  }
  return final_norm_(x, change);
}

// [B, patches, width] to [B, tile_tokens, the decoder's width].
at::Tensor VisionEncoder::connect(const at::Tensor& states) const {
  const std::int64_t side = model_->encoder.patches_a_side();
  const at::Tensor squares = in_squares(states.unflatten(1, {side, side}), model_->connector.square_side);
  if (model_->connector.kind == ConnectorShape::Kind::stacking) return projection_(squares.flatten(2));
  const at::Tensor mean = squares.mean(2, false, at::kFloat);
  const at::Tensor normalized = at::rms_norm(mean, connector_gain_.sizes(), connector_gain_, model_->encoder.norm_eps);
  return projection_(normalized.to(states.scalar_type()));
}

at::Tensor VisionEncoder::operator()(std::span<const Pixels* const> tiles) const {
  // This bounds the working memory. A CPU gains nothing from more, and a GPU needs more to be filled.
  const std::int64_t patches_at_once = positions_.is_cuda() ? 16384 : 1024;
  const auto at_once = static_cast<std::size_t>(std::max<std::int64_t>(patches_at_once / positions_.size(0), 1));
  const std::int64_t side = model_->encoder.tile_side;
  TileReader read(*model_);
  std::vector<at::Tensor> embeddings;
  for (std::size_t first = 0; first < tiles.size(); first += at_once) {
    const auto group = tiles.subspan(first, std::min(at_once, tiles.size() - first));
    const at::Tensor bytes = at::empty({std::ssize(group), side, side, 3}, at::kByte);
    auto* out = bytes.data_ptr<std::uint8_t>();
    for (const Pixels* tile : group) out = std::ranges::copy(read(*tile).rgb, out).out;
    embeddings.push_back(connect(encode(upload(bytes, positions_.device()))).flatten(0, 1));
  }
  return at::cat(embeddings);
}

}  // namespace promptherd
