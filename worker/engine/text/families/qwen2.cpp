// Qwen2 and Qwen2.5: biases on q, k and v, and optionally a window in the later layers.
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_qwen2(const Settings& given) {
  const Settings config = given.with_defaults({{"max_position_embeddings", 32'768}, {"sliding_window", 4096}});
  Architecture shape = read_rotary_decoder(config);
  shape.qkv_bias = true;
  if (config.flag("use_sliding_window", false))
    read_sliding_layers(config, shape,
                        [&](std::int64_t layer) { return layer >= config.integer("max_window_layers", 28); });
  return shape;
}

}  // namespace promptherd
