// How a model is shown pictures, as config.json and its processor's files describe it. No tensors are needed here.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "worker/engine/text/checkpoint.hpp"
#include "worker/engine/vision/picture.hpp"

namespace promptherd {

// SigLIP's vision transformer (Zhai et al. 2023).
struct SiglipShape {
  std::int64_t patches_a_side() const { return tile_side / patch_side; }

  std::vector<std::string> prefixes;  // Of its tensors. The first that the checkpoint has counts.
  std::int64_t tile_side = 0;
  std::int64_t patch_side = 0;
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t heads = 0;
  std::string activation;
  double norm_eps = 0;
};

// Makes one token's embedding of each square of patches.
struct ConnectorShape {
  enum class Kind {
    stacking,   // Their states lie side by side, and are projected.
    averaging,  // Their mean is normalized, and projected.
  };

  Kind kind = Kind::stacking;
  std::vector<std::string> prefixes;
  std::int64_t square_side = 0;
  std::int64_t width = 0;  // The decoder's.
};

struct TiledPicture {
  std::vector<Picture> tiles;  // Squares of the size that the encoder takes.
  std::string text;            // Stands for the picture in a prompt, with a run of placeholders for each tile.
};

struct VisionModel {
  std::int64_t tokens_a_side() const { return encoder.patches_a_side() / connector.square_side; }
  std::int64_t tile_tokens() const { return tokens_a_side() * tokens_a_side(); }

  SiglipShape encoder;
  ConnectorShape connector;

  // The encoder sees byte * scale + shift, by colour.
  std::array<double, 3> scale{};
  std::array<double, 3> shift{};

  std::string mark;  // What the chat template writes for a picture.
  TokenId placeholder = 0;
  std::int64_t context_length = 0;
  std::function<TiledPicture(const Picture&)> cut;  // Any thread may call it.
};

// A model whose encoder or processor we cannot run still answers prompts without pictures.
struct Vision {
  std::shared_ptr<const VisionModel> model;  // Null if it sees no pictures.
  std::string error;                         // Why not, if its family does.
};

Vision read_vision(const std::filesystem::path& folder, const TextCheckpoint& checkpoint);

// What --check adds to its facts.
Json describe(const Vision& vision);

}  // namespace promptherd
