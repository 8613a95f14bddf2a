#include "worker/engine/vision/families.hpp"

#include "common/base/error.hpp"

namespace promptherd {

SiglipShape read_siglip(const Settings& vision_config, std::int64_t usual_width, std::int64_t usual_heads,
                        std::int64_t usual_patch_side) {
  vision_config.expect_off("num_channels", 3);
  SiglipShape shape;
  shape.tile_side = vision_config.size("image_size", 224);
  shape.patch_side = vision_config.size("patch_size", usual_patch_side);
  shape.layers = vision_config.size("num_hidden_layers", 12);
  shape.width = vision_config.size("hidden_size", usual_width);
  shape.mlp_width = vision_config.size("intermediate_size", 3072);
  shape.heads = vision_config.size("num_attention_heads", usual_heads);
  shape.activation =
      vision_config.choice("hidden_act", {"gelu_pytorch_tanh", "gelu_new", "gelu", "quick_gelu"}, "gelu_pytorch_tanh");
  shape.norm_eps = vision_config.number("layer_norm_eps", 1e-6);
  if (shape.width % shape.heads != 0)
    refuse("{} must divide the width, {}.", vision_config.describe("num_attention_heads"), shape.width);
  if (shape.tile_side < shape.patch_side || shape.tile_side > 4096)
    refuse("{} must be from {} to 4096.", vision_config.describe("image_size"), shape.patch_side);
  return shape;
}

Filter read_filter(const Settings& image_processor, Filter usual) {
  const std::int64_t number = image_processor.integer("resample", static_cast<int>(usual));
  if (number < 1 || number > 3)
    refuse("{} must be 1 (Lanczos), 2 (bilinear) or 3 (bicubic), not {}.", image_processor.describe("resample"),
           number);
  return static_cast<Filter>(number);
}

void expect_implied(const Settings& settings, const std::string& key, std::int64_t usual, std::int64_t implied) {
  if (const std::int64_t given = settings.integer(key, usual); given != implied) {
    refuse("{} is {}, but the model's other files imply {}. Check that they belong together.", settings.describe(key),
           given, implied);
  }
}

TokenId picture_token(const Tokenizer& tokenizer, const std::string& spelling) {
  const auto id = tokenizer.special_token(spelling);
  if (!id) refuse("the tokenizer has no special token {}. Check that it belongs to this model.", spelling);
  return *id;
}

std::string repeated(const std::string& placeholder, std::int64_t count) {
  std::string text;
  for (std::int64_t i = 0; i < count; ++i) text += placeholder;
  return text;
}

}  // namespace promptherd
