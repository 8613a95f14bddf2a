// Idefics3 and SmolVLM see a picture as a grid of tiles, each after its row and column, and then once more as a whole.
#include <algorithm>

#include "common/base/error.hpp"
#include "worker/engine/vision/families.hpp"

namespace promptherd {
namespace {

constexpr const char* tile_border = "<fake_token_around_image>";

// The longer and the shorter side of a picture.
struct Sides {
  static Sides of(const Picture& picture) {
    return {std::max(picture.width, picture.height), std::min(picture.width, picture.height),
            picture.width >= picture.height};
  }

  // Computes in floating point as the model's own processor does, since its rounding can change the number of tiles.
  Sides scaled_to(std::int64_t length) const {
    const double aspect = static_cast<double>(width()) / static_cast<double>(height());
    const auto given = static_cast<double>(length);
    return {length, static_cast<std::int64_t>(is_wide ? given / aspect : given * aspect), is_wide};
  }

  std::int64_t width() const { return is_wide ? longer : shorter; }
  std::int64_t height() const { return is_wide ? shorter : longer; }

  std::int64_t longer;
  std::int64_t shorter;
  bool is_wide;
};

std::int64_t next_multiple(std::int64_t number, std::int64_t step) { return (number + step - 1) / step * step; }

struct GridCutter {
  // Small pictures are enlarged too.
  Picture at_longest_edge(const Picture& picture) const {
    constexpr std::int64_t limit = 4096;
    Sides sides = Sides::of(picture).scaled_to(longest_edge);
    sides.shorter = std::max<std::int64_t>(next_multiple(sides.shorter, 2), 1);
    if (sides.longer > limit) sides = sides.scaled_to(limit);
    sides.shorter = std::max<std::int64_t>(sides.shorter, 1);
    return resize(picture, sides.width(), sides.height(), filter);
  }

  Picture in_whole_tiles(const Picture& picture) const {
    Sides sides = Sides::of(picture);
    sides = sides.scaled_to(next_multiple(sides.longer, side));
    sides.shorter = std::max(next_multiple(sides.shorter, side), side);
    return resize(picture, sides.width(), sides.height(), filter);
  }

  TiledPicture operator()(const Picture& given) const {
    Picture picture = resizes ? at_longest_edge(given) : given;
    if (splits) picture = in_whole_tiles(picture);
    TiledPicture tiled;
    if (splits && std::max(picture.width, picture.height) > side) {
      for (std::int64_t row = 0; row < picture.height / side; ++row) {
        for (std::int64_t column = 0; column < picture.width / side; ++column) {
          tiled.tiles.push_back(crop(picture, column * side, row * side, side, side));
          tiled.text += fmt::format("{}<row_{}_col_{}>{}", tile_border, row + 1, column + 1, placeholders);
        }
        tiled.text += '\n';
      }
      tiled.text += '\n';
    }
    tiled.tiles.push_back(resize(picture, side, side, filter));
    tiled.text += fmt::format("{0}<global-img>{1}{0}", tile_border, placeholders);
    return tiled;
  }

  std::int64_t side = 0;
  std::int64_t longest_edge = 0;
  bool resizes = true;
  bool splits = true;
  Filter filter = Filter::lanczos;
  std::string placeholders;
};

}  // namespace

VisionModel read_idefics3_vision(const VisionFiles& files) {
  VisionModel model;
  model.encoder = read_siglip(files.config.child("vision_config"), 1152, 16, 32);
  model.encoder.prefixes = {"model.vision_model"};

  model.connector.kind = ConnectorShape::Kind::stacking;
  model.connector.prefixes = {"model.connector"};
  model.connector.square_side = files.config.size("scale_factor", 2);
  if (const std::int64_t patches = model.encoder.patches_a_side(); patches % model.connector.square_side != 0)
    refuse("{} must divide {}, the patches along a tile's side.", files.config.describe("scale_factor"), patches);
  expect_implied(files.processor, "image_seq_len", model.tile_tokens(), model.tile_tokens());

  model.mark = "<image>";
  model.placeholder = picture_token(*files.tokenizer, model.mark);
  picture_token(*files.tokenizer, tile_border);
  expect_implied(files.config, "image_token_id", 128'257, model.placeholder);

  const Settings& processor = files.image_processor;
  GridCutter cutter;
  cutter.side = model.encoder.tile_side;
  expect_implied(processor.child("max_image_size"), "longest_edge", 364, cutter.side);
  for (const char* key : {"width", "height", "shortest_edge"}) processor.child("size").expect_off(key);
  cutter.longest_edge = processor.child("size").size("longest_edge", 1456);
  cutter.resizes = processor.flag("do_resize", true);
  cutter.splits = processor.flag("do_image_splitting", true);
  cutter.filter = read_filter(processor, Filter::lanczos);
  cutter.placeholders = repeated(model.mark, model.tile_tokens());
  model.cut = std::move(cutter);
  return model;
}

}  // namespace promptherd
