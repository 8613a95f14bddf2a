// The shapes of a pipeline's networks. Each reader takes the network's config.json, gives an absent key the default
// that diffusers or transformers gives it, and refuses by name a setting that we do not implement.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

struct ClipShape {
  std::int64_t vocabulary;
  std::int64_t positions;
  std::int64_t width;
  std::int64_t inner_width;
  std::int64_t layers;
  std::int64_t heads;
  std::string activation;
  double norm_eps;
  std::optional<std::int64_t> end_token;   // Where the text is pooled. Empty for "at its highest id".
  std::optional<std::int64_t> projection;  // The width of the pooled text, if the encoder makes one.
};

ClipShape read_clip_shape(const Settings& config, bool with_projection);

// One resolution of the UNet, which it passes on the way down and again on the way up.
struct UnetLevel {
  std::int64_t channels;
  std::int64_t heads;
  std::int64_t depth;  // Of each transformer.
  bool attends_down;
  bool attends_up;
};

struct UnetShape {
  std::vector<UnetLevel> levels;  // The finest first.
  std::int64_t layers_per_level;
  bool has_middle;
  std::int64_t latent_channels;
  std::int64_t text_width;
  std::int64_t norm_groups;
  double norm_eps;
  bool linear_projection;  // Into and out of a transformer; else a 1x1 convolution.
  bool upcast_attention;
  bool cosine_first;
  double frequency_shift;
  std::int64_t size_embedding_width = 0;  // For each of the six numbers that tell SDXL the size. 0 if it takes none.
  std::int64_t added_width = 0;           // Of those embeddings and the pooled text together.
  std::int64_t latent_height = 0;         // What it was trained on.
  std::int64_t latent_width = 0;
};

UnetShape read_unet_shape(const Settings& config);

struct VaeShape {
  std::vector<std::int64_t> channels;  // The finest level first.
  std::int64_t layers_per_level;
  std::int64_t latent_channels;
  std::int64_t norm_groups;
  std::int64_t sample_size;
  double scaling_factor;
  bool force_upcast;  // It overflows in fp16.
  bool post_quant_conv;
  bool attends;

  // Pixels along one side of a latent.
  std::int64_t scale() const { return std::int64_t{1} << (channels.size() - 1); }
};

VaeShape read_vae_shape(const Settings& config);

}  // namespace promptherd
