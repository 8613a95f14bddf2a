// Gemma 3 sees a picture as one tile, squeezed into a square.
#include <cmath>

#include "common/base/error.hpp"
#include "worker/engine/vision/families.hpp"

namespace promptherd {

VisionModel read_gemma3_vision(const VisionFiles& files) {
  VisionModel model;
  model.encoder = read_siglip(files.config.child("vision_config"), 768, 12, 16);
  model.encoder.prefixes = {"vision_tower.vision_model", "model.vision_tower.vision_model", "vision_tower",
                            "model.vision_tower"};

  const std::int64_t tokens = files.config.size("mm_tokens_per_image", 256);
  const std::int64_t tokens_a_side = std::lround(std::sqrt(tokens));
  const std::int64_t patches = model.encoder.patches_a_side();
  if (tokens_a_side * tokens_a_side != tokens || patches % tokens_a_side != 0)
    refuse("{} must be the square of a divisor of {}.", files.config.describe("mm_tokens_per_image"), patches);
  model.connector.kind = ConnectorShape::Kind::averaging;
  model.connector.prefixes = {"multi_modal_projector", "model.multi_modal_projector"};
  model.connector.square_side = patches / tokens_a_side;
  expect_implied(files.processor, "image_seq_length", 256, tokens);

  const std::string placeholder = "<image_soft_token>";
  const std::string end = "<end_of_image>";
  model.mark = "<start_of_image>";
  for (const std::string& spelling : {model.mark, end}) picture_token(*files.tokenizer, spelling);
  model.placeholder = picture_token(*files.tokenizer, placeholder);
  expect_implied(files.config, "image_token_index", files.config.integer("image_token_id", 262'144), model.placeholder);

  const Settings& processor = files.image_processor;
  const std::int64_t side = model.encoder.tile_side;
  processor.expect_off("do_pan_and_scan", false);
  processor.expect_off("do_resize", true);
  for (const char* key : {"width", "height"}) expect_implied(processor.child("size"), key, 224, side);
  const Filter filter = read_filter(processor, Filter::bilinear);
  const std::string text = fmt::format("\n\n{}{}{}\n\n", model.mark, repeated(placeholder, tokens), end);
  model.cut = [side, filter, text](const Picture& picture) {
    TiledPicture tiled{.text = text};
    tiled.tiles.push_back(resize(picture, side, side, filter));
    return tiled;
  };
  return model;
}

}  // namespace promptherd
