// Gemma 3: most layers attend within a window and have a rotary embedding of their own, and there are norms both before
// and after attention and the MLP.
#include <cmath>

#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

namespace {

// The published form has `rope_theta` and `rope_scaling` for the full layers, and `rope_local_base_freq` for the rest.
void read_gemma3_ropes(const Settings& config, Architecture& shape) {
  const Settings by_type = config.child("rope_parameters");
  for (const char* key : {"rope_type", "rope_theta"}) by_type.expect_off(key);
  const Settings older = config.child("rope_scaling");
  const Settings newer = by_type.child("full_attention");
  const Settings full = older.json().empty() ? newer : older.with_defaults(newer.json());
  const Settings local = by_type.child("sliding_attention")
                             .with_defaults({{"rope_theta", config.positive("rope_local_base_freq", 10'000)}});
  for (const Settings& settings : {config, full, local}) settings.expect_off("partial_rotary_factor", 1);
  local.choice(rope_type_key(local), {"default", "linear"}, "default");
  // The context is not extended, as `max_position_embeddings` already counts what the scaling adds.
  shape.rope = Rope(config, full, shape.head_width, shape.context_length);
  shape.local_rope = Rope(config, local, shape.head_width, shape.context_length);
}

}  // namespace

Architecture read_gemma3_text(const Settings& given) {
  const Settings config = given.with_defaults({{"vocab_size", 262'208},
                                               {"hidden_size", 2304},
                                               {"intermediate_size", 9216},
                                               {"num_hidden_layers", 26},
                                               {"num_attention_heads", 8},
                                               {"num_key_value_heads", 4},
                                               {"head_dim", 256},
                                               {"max_position_embeddings", 131'072},
                                               {"rope_theta", 1'000'000},
                                               {"sliding_window", 4096},
                                               {"tie_word_embeddings", true}});
  config.expect_off("attn_logit_softcapping");
  config.expect_off("final_logit_softcapping");
  config.expect_off("use_bidirectional_attention", false);
  Architecture shape = read_sizes(config);
  shape.activation = read_activation(config, "hidden_activation", "gelu_pytorch_tanh");
  shape.qkv_bias = shape.output_bias = config.flag("attention_bias", false);
  shape.embedding_scale = std::sqrt(shape.width);
  shape.overflows_fp16 = true;

  shape.norm = NormKind::rms_from_one;
  shape.head_norms = true;
  shape.names.norm_after_attention = "post_attention_layernorm";
  shape.names.norm_before_mlp = "pre_feedforward_layernorm";
  shape.names.norm_after_mlp = "post_feedforward_layernorm";

  read_gemma3_ropes(config, shape);
  config.size("sliding_window");  // A null would hide which layers are local.
  read_sliding_layers(config, shape,
                      [&](std::int64_t layer) { return (layer + 1) % config.size("sliding_window_pattern", 6) != 0; });
  for (LayerShape& layer : shape.by_layer) {
    layer.scale = 1 / std::sqrt(config.positive("query_pre_attn_scalar", 256));
    if (layer.window > 0) layer.rotation = Rotation::local;
  }
  return shape;
}

Architecture read_gemma3(const Settings& config) {
  Architecture shape = read_gemma3_text(config.child("text_config"));
  shape.tied_embeddings = config.flag("tie_word_embeddings", true);
  shape.names.bodies = {"language_model.model", "model.language_model", "language_model"};
  shape.names.heads = {"language_model.lm_head", "lm_head"};
  shape.vision = VisionKind::gemma3;
  shape.pictures_see_ahead = true;
  return shape;
}

}  // namespace promptherd
