#include "worker/engine/image/unet.hpp"

#include "worker/engine/runtime/tuning.hpp"

namespace promptherd {
namespace {

template <class T>
T pop(std::vector<T>& stack) {
  T top = std::move(stack.back());
  stack.pop_back();
  return top;
}

}  // namespace

Unet::Layer Unet::read_layer(const Weights& stage, std::int64_t index, std::int64_t in, const UnetLevel& level,
                             bool attends) const {
  Layer layer{ResnetBlock(stage / "resnets" / std::to_string(index), in, level.channels, groups(), time_width())};
  if (attends) layer.transformer.emplace(stage / "attentions" / std::to_string(index), shape_, level);
  return layer;
}

Unet::Unet(const UnetShape& shape, const Weights& weights)
    : shape_(shape),
      time_embedder_(weights / "time_embedding", shape.levels.front().channels, time_width()),
      conv_in_(weights / "conv_in", shape.latent_channels, shape.levels.front().channels),
      norm_out_(weights / "conv_norm_out", shape.levels.front().channels, groups()),
      conv_out_(weights / "conv_out", shape.levels.front().channels, shape.latent_channels) {
  if (shape.added_width != 0) added_embedder_.emplace(weights / "add_embedding", shape.added_width, time_width());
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

at::Tensor Unet::Layer::operator()(const at::Tensor& x, const at::Tensor& time, TextMemories& memories) const {
  return transformer ? (*transformer)(resnet(x, time), memories) : resnet(x, time);
}

std::vector<at::Tensor> Unet::prepare(const Conditions& conditions, const BatchSettings& settings) const {
  std::vector<at::Tensor> prepared;
  if (added_embedder_) {
    // The original height and width, the top and left of the crop, and the final height and width.
    const auto [width, height] = settings.size;
    const at::Tensor sizes = at::tensor(std::vector<std::int64_t>{height, width, 0, 0, height, width}, at::kLong);
    const at::Tensor size_embedding =
        waves(upload(sizes.to(at::kFloat), conditions.text.device()), shape_.size_embedding_width)
            .view({1, -1})
            .expand({conditions.text.size(0), -1});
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

at::Tensor Unet::operator()(const at::Tensor& latents, const at::Tensor& timesteps, const at::Tensor& text_mask,
                            std::span<const at::Tensor> prepared) const {
  at::Tensor time = time_embedder_(waves(timesteps, shape_.levels.front().channels).type_as(latents));
  if (added_embedder_) time += prepared.front();
  at::silu_(time);
  TextMemories memories{prepared.subspan(added_embedder_ ? 1 : 0), text_mask};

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
