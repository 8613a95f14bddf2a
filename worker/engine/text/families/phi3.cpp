// Phi-3, Phi-3.5 and Phi-4: fused matrices, and a rotary embedding that may turn only a part of each head.
#include "common/base/error.hpp"
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_phi3(const Settings& given) {
  const Settings config = given.with_defaults(
      {{"max_position_embeddings", 4096}, {"original_max_position_embeddings", 4096}, {"rms_norm_eps", 1e-5}});
  Architecture shape = read_sizes(config);
  read_common_window(config, shape);
  shape.names.qkv = {"self_attn.qkv_proj"};
  shape.names.mlp_input = {"mlp.gate_up_proj"};

  // In this family, "su" and "yarn" are earlier names of longrope.
  Settings scaling = rope_settings(config);
  if (scaling.choice(rope_type_key(scaling), {"default", "longrope", "su", "yarn"}, "default") != "default")
    scaling = scaling.with_only("rope_type", "longrope").with_defaults(scaling.json());
  const double share = scaling.positive("partial_rotary_factor", config.positive("partial_rotary_factor", 1));
  const auto turned = share > 1 ? 0 : static_cast<std::int64_t>(static_cast<double>(shape.head_width) * share);
  if (turned == 0 || turned % 2 != 0) {
    refuse("{} is {}, but must pick an even number of a head's {} channels.", config.describe("partial_rotary_factor"),
           share, shape.head_width);
  }
  shape.rope = Rope(config, scaling, turned, shape.context_length);
  // The model was trained with one set of frequencies for all the tokens of a sequence.
  if (shape.rope.depends_on_length()) shape.rereads_beyond = shape.rope.trained_length();
  return shape;
}

}  // namespace promptherd
