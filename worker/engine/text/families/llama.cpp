// Llama 1 to 3, and the many models of its shape, such as SmolLM2.
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_llama(const Settings& given) {
  const Settings config = given.with_defaults({{"vocab_size", 32'000},
                                               {"hidden_size", 4096},
                                               {"intermediate_size", 11'008},
                                               {"num_hidden_layers", 32},
                                               {"num_attention_heads", 32}});
  config.expect_off("layer_types");
  Architecture shape = read_rotary_decoder(config);
  shape.qkv_bias = shape.output_bias = config.flag("attention_bias", false);
  shape.mlp_bias = config.flag("mlp_bias", false);
  return shape;
}

}  // namespace promptherd
