#include "worker/engine/image/vae.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "worker/engine/runtime/tuning.hpp"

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

// `side` counts latents, each of which is `in_scale` places of x and `out_scale` of the result.
at::Tensor in_tiles(const at::Tensor& x, std::int64_t side, std::int64_t in_scale, std::int64_t out_scale,
                    const std::function<at::Tensor(const at::Tensor&)>& network) {
  if (side == 0) return network(x);
  const std::int64_t stride = side * 3 / 4;
  const std::int64_t overlap = (side - stride) * out_scale;
  std::vector<at::Tensor> strips;
  std::vector<at::Tensor> above;
  for (std::int64_t top = 0; top < x.size(2); top += stride * in_scale) {
    std::vector<at::Tensor> row;
    std::vector<at::Tensor> kept;
    for (std::int64_t left = 0; left < x.size(3); left += stride * in_scale) {
      const at::Tensor tile = network(x.slice(2, top, top + side * in_scale).slice(3, left, left + side * in_scale));
      if (top > 0) fade_in(tile, above[row.size()], 2, overlap);
      if (left > 0) fade_in(tile, row.back(), 3, overlap);
      row.push_back(tile);
      kept.push_back(tile.slice(2, 0, stride * out_scale).slice(3, 0, stride * out_scale));
    }
    strips.push_back(at::cat(kept, 3));
    above = std::move(row);
  }
  return at::cat(strips, 2);
}

Groups groups_of(const VaeShape& shape) { return {shape.norm_groups, 1e-6}; }

VaeStage read_stage(const VaeShape& shape, const Weights& weights, std::int64_t count, std::int64_t in,
                    std::int64_t out) {
  VaeStage stage;
  for (std::int64_t i = 0; i < count; ++i)
    stage.resnets.emplace_back(weights / "resnets" / std::to_string(i), i == 0 ? in : out, out, groups_of(shape));
  return stage;
}

}  // namespace

VaeMiddle::VaeMiddle(const VaeShape& shape, const Weights& weights)
    : before_(weights / "resnets.0", shape.channels.back(), shape.channels.back(), groups_of(shape)),
      after_(weights / "resnets.1", shape.channels.back(), shape.channels.back(), groups_of(shape)) {
  if (!shape.attends) return;
  const Weights own = weights / "attentions.0";
  const std::int64_t width = shape.channels.back();
  const bool old_names = own.contains("query.weight");
  const auto linear = [&](const char* name, const char* old_name) {
    return Linear(own / (old_names ? old_name : name), width, width, true);
  };
  attention_ = Attention{GroupNorm(own / "group_norm", width, groups_of(shape)), linear("to_q", "query"),
                         linear("to_k", "key"), linear("to_v", "value"), linear("to_out.0", "proj_attn")};
}

at::Tensor VaeMiddle::operator()(const at::Tensor& map) const {
  const at::Tensor x = before_(map);
  if (!attention_) return after_(x);
  const auto& [norm, q, k, v, out] = *attention_;
  const at::Tensor tokens = to_tokens(norm(x));
  return after_(x + to_map(out(attend(q(tokens), k(tokens), v(tokens), 1)), x));
}

VaeDecoder::VaeDecoder(const VaeShape& shape, const Weights& weights)
    : shape_(shape),
      conv_in_(weights / "decoder.conv_in", shape.latent_channels, shape.channels.back()),
      middle_(shape, weights / "decoder.mid_block"),
      norm_out_(weights / "decoder.conv_norm_out", shape.channels.front(), groups_of(shape)),
      conv_out_(weights / "decoder.conv_out", shape.channels.front(), 3) {
  if (shape.post_quant_conv)
    post_quant_.emplace(weights / "post_quant_conv", shape.latent_channels, shape.latent_channels, 1);
  const std::size_t count = shape.channels.size();
  std::int64_t in = shape.channels.back();
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t out = shape.channels[count - 1 - i];
    const Weights own = weights / "decoder.up_blocks" / std::to_string(i);
    up_.push_back(read_stage(shape, own, shape.layers_per_level + 1, std::exchange(in, out), out));
    if (i + 1 < count) up_.back().resample.emplace(own / "upsamplers.0.conv", out, out);
  }
}

at::Tensor VaeDecoder::whole(const at::Tensor& latents) const {
  at::Tensor x = latents / shape_.scaling_factor + shape_.shift_factor;
  if (post_quant_) x = (*post_quant_)(x);
  x = middle_(conv_in_(x));
  for (const VaeStage& stage : up_) {
    for (const ResnetBlock& resnet : stage.resnets) x = resnet(x);
    if (const auto& conv = stage.resample) x = (*conv)(at::upsample_nearest2d(x, {2 * x.size(2), 2 * x.size(3)}));
  }
  return conv_out_(norm_out_.with_silu(x));
}

at::Tensor VaeDecoder::operator()(const at::Tensor& latents, std::int64_t tile_side) const {
  return in_tiles(latents, tile_side / shape_.scale(), 1, shape_.scale(), std::bind_front(&VaeDecoder::whole, this));
}

VaeEncoder::VaeEncoder(const VaeShape& shape, const Weights& weights)
    : shape_(shape),
      conv_in_(weights / "encoder.conv_in", 3, shape.channels.front()),
      middle_(shape, weights / "encoder.mid_block"),
      norm_out_(weights / "encoder.conv_norm_out", shape.channels.back(), groups_of(shape)),
      conv_out_(weights / "encoder.conv_out", shape.channels.back(), 2 * shape.latent_channels) {
  if (shape.quant_conv) quant_.emplace(weights / "quant_conv", 2 * shape.latent_channels, 2 * shape.latent_channels, 1);
  std::int64_t in = shape.channels.front();
  for (const std::int64_t out : shape.channels) {
    const Weights own = weights / "encoder.down_blocks" / std::to_string(down_.size());
    down_.push_back(read_stage(shape, own, shape.layers_per_level, std::exchange(in, out), out));
    if (down_.size() < shape.channels.size())
      down_.back().resample.emplace(own / "downsamplers.0.conv", out, out, 3, 2);
  }
}

at::Tensor VaeEncoder::whole(const at::Tensor& image) const {
  at::Tensor x = conv_in_(image);
  for (const VaeStage& stage : down_) {
    for (const ResnetBlock& resnet : stage.resnets) x = resnet(x);
    // It was trained with padding only below and to the right. Conv2d pads all round, so the map moves by one.
    if (const auto& conv = stage.resample)
      x = (*conv)(at::constant_pad_nd(x, {1, 0, 1, 0})).slice(2, 1).slice(3, 1).contiguous(map_format());
  }
  x = conv_out_(norm_out_.with_silu(middle_(x)));
  return quant_ ? (*quant_)(x) : x;
}

VaeEncoder::Distribution VaeEncoder::operator()(const at::Tensor& image, std::int64_t tile_side) const {
  const at::Tensor moments =
      in_tiles(image, tile_side / shape_.scale(), shape_.scale(), 1, std::bind_front(&VaeEncoder::whole, this));
  const auto halves = moments.to(at::kFloat).contiguous().chunk(2, 1);  // The mean, and the variance's logarithm.
  return {(halves[0] - shape_.shift_factor) * shape_.scaling_factor,
          (halves[1].clamp(-30, 20) / 2).exp() * shape_.scaling_factor};
}

}  // namespace promptherd
