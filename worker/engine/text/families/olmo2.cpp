// OLMo 2: it normalizes what attention and the MLP give, not what they take, and q and k across their heads.
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_olmo2(const Settings& given) {
  const Settings config = given.with_defaults({{"rms_norm_eps", 1e-5}});
  config.expect_off("layer_types");
  Architecture shape = read_rotary_decoder(config);
  shape.qkv_bias = shape.output_bias = config.flag("attention_bias", false);
  shape.projection_norms = true;
  shape.names.norm_before_attention = shape.names.norm_before_mlp = "";
  shape.names.norm_after_attention = "post_attention_layernorm";
  shape.names.norm_after_mlp = "post_feedforward_layernorm";
  return shape;
}

}  // namespace promptherd
