// Qwen3: a Qwen2 that normalizes each head of q and k, and needs no biases.
#include "worker/engine/text/families/families.hpp"

namespace promptherd {

Architecture read_qwen3(const Settings& given) {
  Architecture shape = read_qwen2(given.with_defaults({{"head_dim", 128}}));
  shape.qkv_bias = shape.output_bias = given.flag("attention_bias", false);
  shape.head_norms = true;
  return shape;
}

}  // namespace promptherd
