// The shapes of a pipeline's networks. Each reader takes the network's config.json, gives an absent key the default
// that diffusers or transformers gives it, and refuses by name a setting that we do not implement.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "worker/engine/runtime/settings.hpp"

namespace promptherd {

// In pixels.
struct ImageSize {
  std::int64_t width = 0;
  std::int64_t height = 0;

  std::int64_t area() const { return width * height; }
  auto operator<=>(const ImageSize&) const = default;
};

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

struct T5Shape {
  std::int64_t vocabulary;
  std::int64_t width;
  std::int64_t inner_width;
  std::int64_t layers;
  std::int64_t heads;
  std::int64_t head_width;
  std::int64_t buckets;       // Into which it sorts the distances between tokens.
  std::int64_t max_distance;  // Any further one shares its bucket.
  bool gated;
  std::string activation;
  double norm_eps;
};

T5Shape read_t5_shape(const Settings& config);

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

// FLUX makes one token of a square of latents with this side.
inline constexpr std::int64_t flux_patch_side = 2;

struct FluxShape {
  std::int64_t latent_channels;
  std::int64_t double_blocks;  // With weights for the text, and others for the image.
  std::int64_t single_blocks;
  std::int64_t heads;
  std::int64_t head_width;
  std::int64_t text_width;
  std::int64_t pooled_width;
  std::array<std::int64_t, 3> rotary_widths;  // Of a head: the part that is not turned, the row's, the column's.
  bool takes_guidance;                        // dev does, and schnell does not.

  std::int64_t width() const { return heads * head_width; }
};

FluxShape read_flux_shape(const Settings& config);

struct VaeShape {
  std::vector<std::int64_t> channels;  // The finest level first.
  std::int64_t layers_per_level;
  std::int64_t latent_channels;
  std::int64_t norm_groups;
  std::int64_t sample_size;
  double scaling_factor;
  double shift_factor;
  bool force_upcast;  // It overflows in fp16.
  bool quant_conv;
  bool post_quant_conv;
  bool attends;

  // Pixels along one side of a latent.
  std::int64_t scale() const { return std::int64_t{1} << (channels.size() - 1); }
};

VaeShape read_vae_shape(const Settings& config);

}  // namespace promptherd
