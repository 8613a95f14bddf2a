#include "worker/engine/text/families/reading.hpp"

#include <cmath>

#include "common/base/error.hpp"

namespace promptherd {

std::int64_t small_size(const Settings& config, std::string_view key, std::optional<std::int64_t> fallback) {
  return expect_integer(config.size(key, fallback), config.describe(key), 1, 10'000);
}

void expect_multiple(const Settings& config, std::string_view key, std::int64_t value, std::int64_t divisor) {
  if (value % divisor != 0) refuse("{} is {}, but must be a multiple of {}.", config.describe(key), value, divisor);
}

std::string read_activation(const Settings& config, std::string_view key, const std::string& fallback) {
  return config.choice(key, {"silu", "swish", "relu", "gelu", "gelu_new", "gelu_pytorch_tanh"}, fallback);
}

Architecture read_sizes(const Settings& config) {
  Architecture shape;
  shape.vocabulary = config.size("vocab_size");
  shape.context_length = config.size("max_position_embeddings", 2048);
  shape.layers = small_size(config, "num_hidden_layers");
  shape.width = config.size("hidden_size");
  shape.mlp_width = config.size("intermediate_size");
  shape.heads = small_size(config, "num_attention_heads");
  shape.kv_heads = config.size("num_key_value_heads", shape.heads);
  expect_multiple(config, "num_attention_heads", shape.heads, shape.kv_heads);
  shape.head_width = small_size(config, "head_dim", shape.width / shape.heads);
  expect_multiple(config, "head_dim", shape.head_width, 2);
  shape.by_layer.resize(shape.layers, {.scale = 1 / std::sqrt(shape.head_width)});
  shape.activation = read_activation(config, "hidden_act", "silu");
  shape.norm_eps = config.number("rms_norm_eps", 1e-6);
  shape.tied_embeddings = config.flag("tie_word_embeddings", false);
  return shape;
}

Architecture read_rotary_decoder(const Settings& config) {
  Architecture shape = read_sizes(config);
  const Settings scaling = rope_settings(config);
  for (const Settings& settings : {config, scaling}) settings.expect_off("partial_rotary_factor", 1);
  shape.rope = Rope(config, scaling, shape.head_width, shape.context_length);
  shape.context_length = shape.rope.context_length();
  return shape;
}

std::vector<Settings> read_by_layer(const Settings& config, const std::string& key, const Architecture& shape) {
  const Json* list = config.find(key);
  if (list == nullptr) return {};
  if (!list->is_array() || std::ssize(*list) != shape.layers) {
    refuse("{} must be a list with one entry for each of the {} layers.", config.describe(key), shape.layers);
  }
  std::vector<Settings> entries;
  for (const Json& entry : *list) entries.push_back(config.with_only(key, entry));
  return entries;
}

void read_sliding_layers(const Settings& config, Architecture& shape, const std::function<bool(std::int64_t)>& slides) {
  const std::vector<Settings> types = read_by_layer(config, "layer_types", shape);
  const auto is_marked = [&](std::int64_t layer) {
    return types[layer].choice("layer_types", {"full_attention", "sliding_attention"}) == "sliding_attention";
  };
  for (std::int64_t layer = 0; layer < shape.layers; ++layer) {
    if (types.empty() ? slides(layer) : is_marked(layer))
      shape.by_layer[layer].window = config.size("sliding_window", 0);
  }
}

void read_common_window(const Settings& config, Architecture& shape) {
  config.expect_off("layer_types");
  for (LayerShape& layer : shape.by_layer) layer.window = config.size("sliding_window", 0);
}

}  // namespace promptherd
