#include "worker/engine/text/architecture.hpp"

#include <map>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

// Tables of these sizes are made before the weights can vouch for them.
std::int64_t small_size(const Settings& config, std::string_view key, std::optional<std::int64_t> fallback = {}) {
  return expect_integer(config.size(key, fallback), config.describe(key), 1, 10'000);
}

void expect_multiple(const Settings& config, std::string_view key, std::int64_t value, std::int64_t divisor) {
  if (value % divisor != 0) refuse("{} is {}, but must be a multiple of {}.", config.describe(key), value, divisor);
}

std::string read_activation(const Settings& config, std::string_view key, const std::string& fallback) {
  return config.choice(key, {"silu", "swish", "relu", "gelu", "gelu_new", "gelu_pytorch_tanh"}, fallback);
}

void read_gpt2(const Settings& config, Architecture& shape) {
  config.expect_off("add_cross_attention", false);
  config.expect_off("pruned_heads", Json::object());
  shape.context_length = config.size("n_positions", 1024);
  shape.layers = small_size(config, "n_layer");
  shape.width = config.size("n_embd");
  shape.mlp_width = config.size("n_inner", 4 * shape.width);
  shape.heads = shape.kv_heads = small_size(config, "n_head");
  expect_multiple(config, "n_embd", shape.width, shape.heads);
  shape.head_width = shape.width / shape.heads;
  shape.windows.resize(shape.layers);
  shape.activation = read_activation(config, "activation_function", "gelu_new");
  shape.norm_eps = config.number("layer_norm_epsilon", 1e-5);
  shape.tied_embeddings = config.flag("tie_word_embeddings", true);
  shape.scale_by_head_width = config.flag("scale_attn_weights", true);
  shape.scale_by_depth = config.flag("scale_attn_by_inverse_layer_idx", false);
}

std::vector<std::int64_t> read_windows(const Settings& config, const Architecture& shape) {
  // Here a null differs from no entry: it switches the window off.
  const std::int64_t window = config.size("sliding_window", config.json().contains("sliding_window") ? 0 : 4096);
  std::vector<std::int64_t> windows(shape.layers, shape.model_type == "mistral" ? window : 0);
  if (!shape.model_type.starts_with("qwen")) config.expect_off("layer_types");
  if (!shape.model_type.starts_with("qwen") || !config.flag("use_sliding_window", false)) return windows;

  const Json* types = config.find("layer_types");
  if (types != nullptr && (!types->is_array() || types->size() != windows.size())) {
    refuse("{} must be a list with one entry for each of the {} layers.", config.describe("layer_types"), shape.layers);
  }
  for (std::int64_t layer = 0; layer < shape.layers; ++layer) {
    const char* usual = layer < config.integer("max_window_layers", 28) ? "full_attention" : "sliding_attention";
    const Settings entry({{"layer_types", types ? (*types)[layer] : Json(usual)}}, "config.json");
    if (entry.choice("layer_types", {"full_attention", "sliding_attention"}) != "full_attention")
      windows[layer] = window;
  }
  return windows;
}

void read_llama(const Settings& config, Architecture& shape) {
  const std::string& type = shape.model_type;
  shape.layers = small_size(config, "num_hidden_layers");
  shape.width = config.size("hidden_size");
  shape.mlp_width = config.size("intermediate_size");
  shape.heads = small_size(config, "num_attention_heads");
  shape.kv_heads = config.size("num_key_value_heads", shape.heads);
  expect_multiple(config, "num_attention_heads", shape.heads, shape.kv_heads);
  shape.head_width = small_size(config, "head_dim", type == "qwen3" ? 128 : shape.width / shape.heads);
  expect_multiple(config, "head_dim", shape.head_width, 2);
  shape.windows = read_windows(config, shape);
  shape.activation = read_activation(config, "hidden_act", "silu");
  shape.norm_eps = config.number("rms_norm_eps", 1e-6);
  shape.tied_embeddings = config.flag("tie_word_embeddings", false);
  shape.rope = Rope(config, shape.head_width, config.size("max_position_embeddings", 2048));
  shape.context_length = shape.rope.context_length();
  shape.output_bias = (type == "llama" || type == "qwen3") && config.flag("attention_bias", false);
  shape.qkv_bias = shape.output_bias || type == "qwen2";
  shape.mlp_bias = type == "llama" && config.flag("mlp_bias", false);
  shape.qk_norm = type == "qwen3";
}

}  // namespace

Architecture read_architecture(const Settings& config) {
  static const std::map<std::string, std::string> classes = {{"llama", "LlamaForCausalLM"},
                                                             {"mistral", "MistralForCausalLM"},
                                                             {"qwen2", "Qwen2ForCausalLM"},
                                                             {"qwen3", "Qwen3ForCausalLM"},
                                                             {"gpt2", "GPT2LMHeadModel"}};
  Architecture shape;
  shape.model_type = config.choice("model_type", {"llama", "mistral", "qwen2", "qwen3", "gpt2"});
  shape.name = classes.at(shape.model_type);
  // The same model_type also serves classifiers and embedding models. The first Llamas were spelled LLaMA.
  if (const Json* listed = config.find("architectures")) {
    for (const std::string& name : expect_strings(*listed, config.describe("architectures"))) {
      if (name != shape.name && name != "LLaMAForCausalLM") {
        refuse(
            "the model is a {}, and the built-in engine generates text with a {} alone. Use such a model, or "
            "--command.",
            name, shape.name);
      }
    }
  }
  if (config.find("quantization_config") || config.find("quantization")) {
    refuse("the model is quantized, which the built-in engine does not implement. Use its unquantized version.");
  }
  config.expect_off("dual_chunk_attention_config");
  config.expect_off("is_causal", true);
  shape.vocabulary = config.size("vocab_size");
  (shape.model_type == "gpt2" ? read_gpt2 : read_llama)(config, shape);
  return shape;
}

}  // namespace promptherd
