// Mistral: a Llama whose layers may all attend within a window.
#include "worker/engine/text/families/families.hpp"
#include "worker/engine/text/families/reading.hpp"

namespace promptherd {

Architecture read_mistral(const Settings& given) {
  const Settings config = given.with_defaults({{"max_position_embeddings", 131'072}, {"sliding_window", 4096}});
  Architecture shape = read_rotary_decoder(config);
  read_common_window(config, shape);
  return shape;
}

}  // namespace promptherd
