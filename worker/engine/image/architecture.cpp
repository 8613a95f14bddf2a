#include "worker/engine/image/architecture.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_levels = 8;
constexpr std::int64_t max_size = 1 << 16;

// A list of `count` values, each under `key` in settings of its own. A lone value stands for them all.
std::vector<Settings> spread(const Settings& config, const std::string& key, const Json& fallback, std::size_t count) {
  const Json& value = config.find(key) ? *config.find(key) : fallback;
  if (value.is_array() && value.size() != count) {
    refuse("{} must have {} entries, not {}. Download or copy the file again.", config.describe(key), count,
           value.size());
  }
  std::vector<Settings> entries;
  entries.reserve(count);
  for (std::size_t i = 0; i < count; ++i) entries.push_back(config.with_only(key, value.is_array() ? value[i] : value));
  return entries;
}

std::vector<std::int64_t> sizes(const Settings& config, const std::string& key, const Json& fallback,
                                std::size_t count) {
  std::vector<std::int64_t> numbers;
  for (const Settings& entry : spread(config, key, fallback, count)) {
    numbers.push_back(expect_integer(entry.json().front(), config.describe(key), 1, max_size));
  }
  return numbers;
}

std::int64_t size(const Settings& config, const std::string& key, std::int64_t fallback) {
  return config.find(key) ? expect_integer(*config.find(key), config.describe(key), 1, max_size) : fallback;
}

void expect_multiple(const Settings& config, std::string_view key, std::int64_t value, std::string_view divisor_key,
                     std::int64_t divisor) {
  if (value % divisor == 0) return;
  refuse("{} has {}, which must be a multiple of '{}' ({}). Download or copy the file again.", config.describe(key),
         value, divisor_key, divisor);
}

std::vector<std::int64_t> read_channels(const Settings& config, const Json& fallback) {
  const std::string key = "block_out_channels";
  const std::size_t count = config.find(key) ? config.find(key)->size() : fallback.size();
  if (count == 0 || count > max_levels) refuse("{} must list 1 to {} widths.", config.describe(key), max_levels);
  std::vector<std::int64_t> channels = sizes(config, key, fallback, count);
  for (const std::int64_t width : channels) {
    expect_multiple(config, key, width, "norm_num_groups", size(config, "norm_num_groups", 32));
  }
  return channels;
}

void refuse_other_unets(const Settings& config) {
  config.expect_off("_class_name", "UNet2DConditionModel");
  config.choice("act_fn", {"silu", "swish"}, "silu");
  for (const char* key :
       {"quantization_config", "class_embed_type", "num_class_embeds", "encoder_hid_dim", "encoder_hid_dim_type",
        "time_cond_proj_dim", "time_embedding_dim", "time_embedding_act_fn", "timestep_post_act",
        "cross_attention_norm", "num_attention_heads", "reverse_transformer_layers_per_block"}) {
    config.expect_off(key);
  }
  for (const char* key : {"center_input_sample", "dual_cross_attention", "resnet_skip_time_act",
                          "class_embeddings_concat", "mid_block_only_cross_attention"}) {
    config.expect_off(key, false);
  }
  for (const char* key : {"downsample_padding", "mid_block_scale_factor", "resnet_out_scale_factor"}) {
    config.expect_off(key, 1);
  }
  for (const char* key : {"conv_in_kernel", "conv_out_kernel"}) config.expect_off(key, 3);
  for (const char* key : {"resnet_time_scale_shift", "attention_type"}) config.expect_off(key, "default");
  config.expect_off("time_embedding_type", "positional");
  config.expect_off("mid_block_type", "UNetMidBlock2DCrossAttn");
  config.expect_off("in_channels", config.size("out_channels", 4));  // Inpainting models take more.
}

// For each block of one way, "Down" or "Up", in the order in which they run.
std::vector<bool> read_attends(const Settings& config, const std::string& key, const std::string& way,
                               std::size_t count) {
  const std::string plain = way + "Block2D";
  const std::string attending = "CrossAttn" + plain;
  const Json fallback =
      Json::array({way == "Up" ? plain : attending, attending, attending, way == "Up" ? attending : plain});
  std::vector<bool> attends;
  for (const Settings& entry : spread(config, key, fallback, count)) {
    attends.push_back(entry.choice(key, {plain, attending}) == attending);
  }
  return attends;
}

std::vector<UnetLevel> read_levels(const Settings& config) {
  const std::vector<std::int64_t> channels = read_channels(config, {320, 640, 1280, 1280});
  const std::size_t count = channels.size();
  // The key is misnamed: diffusers reads it as the number of heads.
  const std::vector<std::int64_t> heads = sizes(config, "attention_head_dim", 8, count);
  const std::vector<std::int64_t> depths = sizes(config, "transformer_layers_per_block", 1, count);
  const std::vector<bool> down = read_attends(config, "down_block_types", "Down", count);
  const std::vector<bool> up = read_attends(config, "up_block_types", "Up", count);
  for (const Settings& entry : spread(config, "only_cross_attention", false, count)) {
    entry.expect_off("only_cross_attention", false);
  }
  std::vector<UnetLevel> levels;
  for (std::size_t i = 0; i < count; ++i) {
    levels.push_back({channels[i], heads[i], depths[i], down[i], up[count - 1 - i]});
    if (down[i] || up[count - 1 - i] || i + 1 == count) {
      expect_multiple(config, "block_out_channels", channels[i], "attention_head_dim", heads[i]);
    }
  }
  return levels;
}

}  // namespace

ClipShape read_clip_shape(const Settings& config, bool with_projection) {
  config.expect_off("model_type", "clip_text_model");
  config.expect_off("quantization_config");
  config.expect_off("use_attention_mask", false);
  ClipShape shape{
      .vocabulary = config.size("vocab_size", 49408),
      .positions = size(config, "max_position_embeddings", 77),
      .width = size(config, "hidden_size", 512),
      .inner_width = size(config, "intermediate_size", 2048),
      .layers = size(config, "num_hidden_layers", 12),
      .heads = size(config, "num_attention_heads", 8),
      .activation = config.choice("hidden_act", {"quick_gelu", "gelu", "gelu_new", "gelu_pytorch_tanh"}, "quick_gelu"),
      .norm_eps = config.positive("layer_norm_eps", 1e-5)};
  expect_multiple(config, "hidden_size", shape.width, "num_attention_heads", shape.heads);
  // The published encoders say 2, which is not their end token, and transformers then takes the highest id.
  if (const std::int64_t end = config.integer("eos_token_id", 49407); end != 2) shape.end_token = end;
  if (with_projection) shape.projection = size(config, "projection_dim", 512);
  return shape;
}

T5Shape read_t5_shape(const Settings& config) {
  config.expect_off("model_type", "t5");
  config.expect_off("quantization_config");
  config.expect_off("is_decoder", false);
  const std::string kind = config.choice("feed_forward_proj", {"relu", "gated-gelu"}, "relu");
  T5Shape shape{.vocabulary = config.size("vocab_size", 32128),
                .width = size(config, "d_model", 512),
                .inner_width = size(config, "d_ff", 2048),
                .layers = size(config, "num_layers", 6),
                .heads = size(config, "num_heads", 8),
                .head_width = size(config, "d_kv", 64),
                .buckets = size(config, "relative_attention_num_buckets", 32),
                .max_distance = size(config, "relative_attention_max_distance", 128),
                .gated = kind != "relu",
                .activation = kind == "relu" ? "relu" : "gelu_new",
                .norm_eps = config.positive("layer_norm_epsilon", 1e-6)};
  config.expect_off("is_gated_act", shape.gated);
  config.expect_off("dense_act_fn", shape.activation);
  if (shape.buckets < 4 || shape.max_distance <= shape.buckets / 4) {
    refuse("{} must be at least 4, and under four times the greatest distance. Download or copy the file again.",
           config.describe("relative_attention_num_buckets"));
  }
  return shape;
}

FluxShape read_flux_shape(const Settings& config) {
  config.expect_off("_class_name", "FluxTransformer2DModel");
  config.expect_off("quantization_config");
  config.expect_off("patch_size", 1);
  const std::int64_t patch_width = size(config, "in_channels", 64);
  config.expect_off("out_channels", patch_width);  // The models that fill in, or follow a control, take more.
  const std::vector<std::int64_t> axes = sizes(config, "axes_dims_rope", {16, 56, 56}, 3);
  const FluxShape shape{.latent_channels = patch_width / (flux_patch_side * flux_patch_side),
                        .double_blocks = size(config, "num_layers", 19),
                        .single_blocks = size(config, "num_single_layers", 38),
                        .heads = size(config, "num_attention_heads", 24),
                        .head_width = size(config, "attention_head_dim", 128),
                        .text_width = size(config, "joint_attention_dim", 4096),
                        .pooled_width = size(config, "pooled_projection_dim", 768),
                        .rotary_widths = {axes[0], axes[1], axes[2]},
                        .takes_guidance = config.flag("guidance_embeds", false)};
  if (axes[0] + axes[1] + axes[2] != shape.head_width ||
      std::ranges::any_of(axes, [](std::int64_t axis) { return axis % 2 != 0; })) {
    refuse("{} must be even numbers that add up to 'attention_head_dim' ({}). Download or copy the file again.",
           config.describe("axes_dims_rope"), shape.head_width);
  }
  return shape;
}

UnetShape read_unet_shape(const Settings& config) {
  refuse_other_unets(config);
  UnetShape shape{.levels = read_levels(config),
                  .layers_per_level = size(config, "layers_per_block", 2),
                  .has_middle = !config.json().contains("mid_block_type") || config.find("mid_block_type"),
                  .latent_channels = size(config, "in_channels", 4),
                  .text_width = size(config, "cross_attention_dim", 1280),
                  .norm_groups = size(config, "norm_num_groups", 32),
                  .norm_eps = config.positive("norm_eps", 1e-5),
                  .linear_projection = config.flag("use_linear_projection", false),
                  .upcast_attention = config.flag("upcast_attention", false),
                  .cosine_first = config.flag("flip_sin_to_cos", true),
                  .frequency_shift = config.number("freq_shift", 0)};
  if (config.choice("addition_embed_type", {"text_time"}, "") == "text_time") {
    shape.size_embedding_width = config.size("addition_time_embed_dim");
    shape.added_width = config.size("projection_class_embeddings_input_dim");
  }
  const std::vector<std::int64_t> sides = sizes(config, "sample_size", nullptr, 2);
  shape.latent_height = sides[0];
  shape.latent_width = sides[1];
  return shape;
}

VaeShape read_vae_shape(const Settings& config) {
  config.choice("_class_name", {"AutoencoderKL"}, "");
  config.choice("act_fn", {"silu", "swish"}, "silu");
  for (const char* key : {"quantization_config", "latents_mean", "latents_std"}) config.expect_off(key);
  config.expect_off("out_channels", 3);
  VaeShape shape{.channels = read_channels(config, Json::array({64})),
                 .layers_per_level = size(config, "layers_per_block", 1),
                 .latent_channels = size(config, "latent_channels", 4),
                 .norm_groups = size(config, "norm_num_groups", 32),
                 .sample_size = sizes(config, "sample_size", 32, 2).front(),
                 .scaling_factor = config.positive("scaling_factor", 0.18215),
                 .shift_factor = config.number("shift_factor", 0),
                 .force_upcast = config.flag("force_upcast", true),
                 .quant_conv = config.flag("use_quant_conv", true),
                 .post_quant_conv = config.flag("use_post_quant_conv", true),
                 .attends = config.flag("mid_block_add_attention", true)};
  for (const Settings& entry : spread(config, "up_block_types", "UpDecoderBlock2D", shape.channels.size())) {
    entry.choice("up_block_types", {"UpDecoderBlock2D"});
  }
  return shape;
}

}  // namespace promptherd
