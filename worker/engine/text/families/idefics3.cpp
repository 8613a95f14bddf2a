// Idefics3 and SmolVLM: a Llama that is shown pictures.
#include "worker/engine/text/families/families.hpp"

namespace promptherd {

Architecture read_idefics3(const Settings& config) {
  const Settings text = config.child("text_config");
  text.choice("model_type", {"llama"}, "llama");
  Architecture shape = read_llama(text);
  shape.tied_embeddings = config.flag("tie_word_embeddings", false);
  shape.names.bodies = {"model.text_model"};
  shape.vision = VisionKind::idefics3;
  return shape;
}

}  // namespace promptherd
