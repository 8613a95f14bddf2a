// Qwen3 MoE: Qwen3's attention, with a mixture of experts in place of most MLPs or all.
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_qwen3_moe(const Settings& given) {
  const Settings config = given.with_defaults({{"max_position_embeddings", 32'768}, {"sliding_window", 4096}});
  Architecture shape = read_rotary_decoder(config);
  shape.qkv_bias = shape.output_bias = config.flag("attention_bias", false);
  shape.head_norms = true;
  if (config.flag("use_sliding_window", false)) read_common_window(config, shape);

  const std::int64_t count = small_size(config, config.find("num_experts") ? "num_experts" : "num_local_experts", 128);
  shape.experts = {
      .count = count,
      .chosen = expect_integer(config.size("num_experts_per_tok", 8), config.describe("num_experts_per_tok"), 1, count),
      .width = config.size("moe_intermediate_size", 768),
      .normalizes = config.flag("norm_topk_prob", false)};
  const std::int64_t interval = config.size("decoder_sparse_step", 1);
  for (std::int64_t layer = interval - 1; layer < shape.layers; layer += interval)
    shape.by_layer[layer].has_experts = true;
  if (const Json* dense = config.find("mlp_only_layers")) {
    for (const Json& layer : *dense)
      shape.by_layer[expect_integer(layer, config.describe("mlp_only_layers"), 0, shape.layers - 1)].has_experts =
          false;
  }
  return shape;
}

}  // namespace promptherd
