#include "worker/engine/image/vae.hpp"

#include <algorithm>

namespace promptherd {
namespace {

// Makes the start of `tile` along `dim` a fade from the end of `neighbour`.
void fade_in(const at::Tensor& tile, const at::Tensor& neighbour, std::int64_t dim, std::int64_t overlap) {
  const std::int64_t length = std::min({overlap, tile.size(dim), neighbour.size(dim)});
  at::Tensor share = (at::arange(length, tile.options().dtype(at::kFloat)) / length).to(tile.scalar_type());
  if (dim == 2) share = share.unsqueeze(1);
  const at::Tensor start = tile.narrow(dim, 0, length);
  start.copy_(at::lerp(neighbour.narrow(dim, -length, length), start, share));
}

}  // namespace

VaeDecoder::Attention VaeDecoder::read_attention(const Weights& weights) const {
  const std::int64_t width = shape_.channels.back();
  const bool old_names = weights.contains("query.weight");
  const auto linear = [&](const char* name, const char* old_name) {
    return Linear(weights / (old_names ? old_name : name), width, width, true);
  };
  return {GroupNorm(weights / "group_norm", width, groups()), linear("to_q", "query"), linear("to_k", "key"),
          linear("to_v", "value"), linear("to_out.0", "proj_attn")};
}

VaeDecoder::VaeDecoder(const VaeShape& shape, const Weights& weights)
    : shape_(shape),
      conv_in_(weights / "decoder.conv_in", shape.latent_channels, shape.channels.back()),
      before_attention_(weights / "decoder.mid_block.resnets.0", shape.channels.back(), shape.channels.back(),
                        groups()),
      after_attention_(weights / "decoder.mid_block.resnets.1", shape.channels.back(), shape.channels.back(), groups()),
      norm_out_(weights / "decoder.conv_norm_out", shape.channels.front(), groups()),
      conv_out_(weights / "decoder.conv_out", shape.channels.front(), 3) {
  if (shape.post_quant_conv)
    post_quant_.emplace(weights / "post_quant_conv", shape.latent_channels, shape.latent_channels, 1);
  if (shape.attends) attention_ = read_attention(weights / "decoder.mid_block.attentions.0");
  const std::size_t count = shape.channels.size();
  std::int64_t in = shape.channels.back();
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t out = shape.channels[count - 1 - i];
    const Weights own = weights / "decoder.up_blocks" / std::to_string(i);
    Stage& stage = up_.emplace_back();
    for (std::int64_t j = 0; j <= shape.layers_per_level; ++j) {
      stage.resnets.emplace_back(own / "resnets" / std::to_string(j), in, out, groups());
      in = out;
    }
    if (i + 1 < count) stage.upsample.emplace(own / "upsamplers.0.conv", out, out);
  }
}

at::Tensor VaeDecoder::Attention::operator()(const at::Tensor& map) const {
  const at::Tensor x = to_tokens(norm(map));
  return map + to_map(out(attend(q(x), k(x), v(x), 1)), map);
}

at::Tensor VaeDecoder::operator()(const at::Tensor& latents) const {
  at::Tensor x = latents / shape_.scaling_factor;
  if (post_quant_) x = (*post_quant_)(x);
  x = before_attention_(conv_in_(x));
  if (attention_) x = (*attention_)(x);
  x = after_attention_(x);
  for (const Stage& stage : up_) {
    for (const ResnetBlock& resnet : stage.resnets) x = resnet(x);
    if (const auto& conv = stage.upsample) x = (*conv)(at::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)}));
  }
  return conv_out_(norm_out_.with_silu(x));
}

at::Tensor VaeDecoder::tiled(const at::Tensor& latents, std::int64_t tile_side) const {
  const std::int64_t scale = shape_.scale();
  const std::int64_t side = tile_side / scale;
  const std::int64_t stride = side * 3 / 4;
  const std::int64_t overlap = (side - stride) * scale;
  std::vector<at::Tensor> strips;
  std::vector<at::Tensor> above;
  for (std::int64_t y = 0; y < latents.size(2); y += stride) {
    std::vector<at::Tensor> row;
    std::vector<at::Tensor> kept;
    for (std::int64_t x = 0; x < latents.size(3); x += stride) {
      const at::Tensor tile = (*this)(latents.slice(2, y, y + side).slice(3, x, x + side));
      if (y > 0) fade_in(tile, above[row.size()], 2, overlap);
      if (x > 0) fade_in(tile, row.back(), 3, overlap);
      row.push_back(tile);
      kept.push_back(tile.slice(2, 0, stride * scale).slice(3, 0, stride * scale));
    }
    strips.push_back(at::cat(kept, 3));
    above = std::move(row);
  }
  return at::cat(strips, 2);
}

}  // namespace promptherd
