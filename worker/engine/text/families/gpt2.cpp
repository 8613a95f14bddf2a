// GPT-2: learned positions, layer norms, and an MLP without a gate.
#include <cmath>

#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_gpt2(const Settings& config) {
  config.expect_off("add_cross_attention", false);
  config.expect_off("pruned_heads", Json::object());
  Architecture shape;
  shape.vocabulary = config.size("vocab_size");
  shape.context_length = config.size("n_positions", 1024);
  shape.layers = small_size(config, "n_layer");
  shape.width = config.size("n_embd");
  shape.mlp_width = config.size("n_inner", 4 * shape.width);
  shape.heads = shape.kv_heads = small_size(config, "n_head");
  expect_multiple(config, "n_embd", shape.width, shape.heads);
  shape.head_width = shape.width / shape.heads;
  shape.activation = read_activation(config, "activation_function", "gelu_new");
  shape.gated_mlp = false;
  shape.norm = NormKind::layer;
  shape.norm_eps = config.number("layer_norm_epsilon", 1e-5);
  shape.tied_embeddings = config.flag("tie_word_embeddings", true);
  shape.qkv_bias = shape.output_bias = shape.mlp_bias = true;

  const double scale = config.flag("scale_attn_weights", true) ? 1 / std::sqrt(shape.head_width) : 1;
  const bool by_depth = config.flag("scale_attn_by_inverse_layer_idx", false);
  for (std::int64_t depth = 1; depth <= shape.layers; ++depth)
    shape.by_layer.push_back(
        {.scale = by_depth ? scale / static_cast<double>(depth) : scale, .rotation = Rotation::none});

  shape.names = {.bodies = {"transformer", ""},
                 .embeddings = "wte",
                 .positions = "wpe",
                 .layers = "h",
                 .final_norm = "ln_f",
                 .norm_before_attention = "ln_1",
                 .qkv = {"attn.c_attn"},
                 .attention_output = "attn.c_proj",
                 .norm_before_mlp = "ln_2",
                 .mlp_input = {"mlp.c_fc"},
                 .mlp_output = "mlp.c_proj",
                 .transposed = true};
  return shape;
}

}  // namespace promptherd
