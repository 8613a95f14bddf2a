#include "worker/engine/embed/encoder_shape.hpp"

#include <array>

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {

bool is_encoder(const Settings& config) {
  return is_listed(text_or_empty(config.json(), "model_type"), std::array{"bert", "roberta", "xlm-roberta"});
}

EncoderShape read_encoder_shape(const Settings& config) {
  config.expect_off("position_embedding_type", "absolute");
  config.expect_off("is_decoder", false);
  config.expect_off("add_cross_attention", false);
  config.expect_off("pruned_heads", Json::object());
  config.expect_off("quantization_config");
  EncoderShape shape;
  shape.vocabulary = config.size("vocab_size");
  shape.positions = config.size("max_position_embeddings", 512);
  shape.token_types = config.size("type_vocab_size", 2);
  shape.layers = config.size("num_hidden_layers");
  shape.width = config.size("hidden_size");
  shape.mlp_width = config.size("intermediate_size");
  shape.heads = config.size("num_attention_heads");
  shape.activation =
      config.choice("hidden_act", {"gelu", "gelu_new", "gelu_pytorch_tanh", "relu", "silu", "swish"}, "gelu");
  shape.norm_eps = config.number("layer_norm_eps", 1e-12);
  if (config.text("model_type") != "bert") shape.padding = config.integer("pad_token_id", 1);
  if (shape.width % shape.heads != 0)
    refuse("{} is {}, but must be a multiple of {}.", config.describe("hidden_size"), shape.width, shape.heads);
  if (shape.context_length() < 1)
    refuse("{} leaves no position for a token. Correct it.", config.describe("max_position_embeddings"));
  return shape;
}

}  // namespace promptherd
