// SmolLM3: a Llama in which every few layers go without the rotary embedding.
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_smollm3(const Settings& given) {
  const Settings config = given.with_defaults(
      {{"max_position_embeddings", 32'768}, {"rope_theta", 2'000'000}, {"tie_word_embeddings", true}});
  Architecture shape = read_rotary_decoder(config);
  shape.qkv_bias = shape.output_bias = config.flag("attention_bias", false);
  shape.mlp_bias = config.flag("mlp_bias", false);

  // Despite its name, the list has a 1 for each layer that rotates.
  const std::vector<Settings> listed = read_by_layer(config, "no_rope_layers", shape);
  const auto rotates = [&](std::int64_t layer) {
    return listed.empty() ? (layer + 1) % config.size("no_rope_layer_interval", 4) != 0
                          : listed[layer].integer("no_rope_layers") != 0;
  };
  for (std::int64_t layer = 0; layer < shape.layers; ++layer) {
    if (!rotates(layer)) shape.by_layer[layer].rotation = Rotation::none;
  }
  read_sliding_layers(config, shape,
                      [&](std::int64_t layer) { return config.flag("use_sliding_window", false) && !rotates(layer); });
  return shape;
}

}  // namespace promptherd
