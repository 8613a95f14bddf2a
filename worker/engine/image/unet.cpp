#include "worker/engine/image/unet.hpp"

#include <cmath>

namespace promptherd {
namespace {

template <class T>
T pop(std::vector<T>& stack) {
  T top = std::move(stack.back());
  stack.pop_back();
  return top;
}

}  // namespace

Unet::Embedder Unet::read_embedder(const Weights& weights, std::int64_t in) const {
  return {Linear(weights / "linear_1", in, time_width(), true),
          Linear(weights / "linear_2", time_width(), time_width(), true)};
}

Unet::Layer Unet::read_layer(const Weights& stage, std::int64_t index, std::int64_t in, const UnetLevel& level,
                             bool attends) const {
  Layer layer{ResnetBlock(stage / "resnets" / std::to_string(index), in, level.channels, groups(), time_width())};
  if (attends) layer.transformer.emplace(stage / "attentions" / std::to_string(index), shape_, level);
  return layer;
}

Unet::Unet(const UnetShape& shape, const Weights& weights)
    : shape_(shape),
      time_embedder_(read_embedder(weights / "time_embedding", shape.levels.front().channels)),
      conv_in_(weights / "conv_in", shape.latent_channels, shape.levels.front().channels),
      norm_out_(weights / "conv_norm_out", shape.levels.front().channels, groups()),
      conv_out_(weights / "conv_out", shape.levels.front().channels, shape.latent_channels) {
  if (shape.added_width != 0) added_embedder_ = read_embedder(weights / "add_embedding", shape.added_width);
  const std::size_t count = shape.levels.size();
  std::int64_t channels = shape.levels.front().channels;
  std::vector<std::int64_t> skips = {channels};  // The channels of what the way down leaves for the way up.

  for (std::size_t i = 0; i < count; ++i) {
    const UnetLevel& level = shape.levels[i];
    const Weights own = weights / "down_blocks" / std::to_string(i);
    Stage& stage = down_.emplace_back();
    for (std::int64_t j = 0; j < shape.layers_per_level; ++j) {
      stage.layers.push_back(read_layer(own, j, channels, level, level.attends_down));
      channels = level.channels;
      skips.push_back(channels);
    }
    if (i + 1 == count) break;
    stage.resample.emplace(own / "downsamplers.0.conv", channels, channels, 3, 2);
    skips.push_back(channels);
  }

  if (shape.has_middle) {
    middle_.push_back(read_layer(weights / "mid_block", 0, channels, shape.levels.back(), true));
    middle_.push_back(read_layer(weights / "mid_block", 1, channels, shape.levels.back(), false));
  }

  for (std::size_t i = 0; i < count; ++i) {
    const UnetLevel& level = shape.levels[count - 1 - i];
    const Weights own = weights / "up_blocks" / std::to_string(i);
    Stage& stage = up_.emplace_back();
    for (std::int64_t j = 0; j <= shape.layers_per_level; ++j) {
      stage.layers.push_back(read_layer(own, j, channels + pop(skips), level, level.attends_up));
      channels = level.channels;
    }
    if (i + 1 < count) stage.resample.emplace(own / "upsamplers.0.conv", channels, channels);
  }
}

at::Tensor Unet::Layer::operator()(const at::Tensor& x, const at::Tensor& time,
                                   std::span<const at::Tensor>& memories) const {
  return transformer ? (*transformer)(resnet(x, time), memories) : resnet(x, time);
}

// values: [...] in fp32. Returns [..., width].
at::Tensor Unet::sinusoids(const at::Tensor& values, std::int64_t width) const {
  const std::int64_t half = width / 2;
  const at::Tensor exponents =
      -std::log(10000.0) * at::arange(half, values.options()) / (static_cast<double>(half) - shape_.frequency_shift);
  const at::Tensor angles = values.unsqueeze(-1) * exponents.exp();
  const at::Tensor waves =
      shape_.cosine_first ? at::cat({angles.cos(), angles.sin()}, -1) : at::cat({angles.sin(), angles.cos()}, -1);
  return at::constant_pad_nd(waves, {0, width % 2});
}

std::vector<at::Tensor> Unet::prepare(const Conditions& conditions, const at::Tensor& sizes) const {
  std::vector<at::Tensor> prepared;
  if (added_embedder_) {
    const at::Tensor size_embedding = sinusoids(sizes, shape_.size_embedding_width).flatten(1);
    prepared.push_back((*added_embedder_)(at::cat({conditions.pooled, size_embedding.type_as(conditions.pooled)}, 1)));
  }
  const auto read = [&](const std::vector<Layer>& layers) {
    for (const Layer& layer : layers) {
      if (const auto& transformer = layer.transformer) transformer->read(conditions.text, prepared);
    }
  };
  for (const Stage& stage : down_) read(stage.layers);
  read(middle_);
  for (const Stage& stage : up_) read(stage.layers);
  return prepared;
}

at::Tensor Unet::operator()(const at::Tensor& latents, const at::Tensor& timesteps,
                            std::span<const at::Tensor> prepared) const {
  at::Tensor time = time_embedder_(sinusoids(timesteps, shape_.levels.front().channels).type_as(latents));
  if (added_embedder_) time += prepared.front();
  at::silu_(time);
  std::span<const at::Tensor> memories = prepared.subspan(added_embedder_ ? 1 : 0);

  at::Tensor x = conv_in_(latents);
  std::vector<at::Tensor> skips = {x};
  for (const Stage& stage : down_) {
    for (const Layer& layer : stage.layers) x = skips.emplace_back(layer(x, time, memories));
    if (const auto& conv = stage.resample) x = skips.emplace_back((*conv)(x));
  }
  for (const Layer& layer : middle_) x = layer(x, time, memories);
  for (const Stage& stage : up_) {
    for (const Layer& layer : stage.layers) x = layer(at::cat({x, pop(skips)}, 1), time, memories);
    // To the size of the next skip, which is not twice this one where the way down had to round.
    if (const auto& conv = stage.resample) x = (*conv)(at::upsample_nearest2d(x, skips.back().sizes().slice(2)));
  }
  return conv_out_(norm_out_.with_silu(x));
}

}  // namespace promptherd
