// What the engine's batching needs from the networks. Including this does not bring in ATen.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "worker/engine/image/drawing.hpp"
#include "worker/engine/image/image_file.hpp"

namespace promptherd {

// An image on its way from noise. Only the model that began it can look inside.
class DenoisingState {
 public:
  virtual ~DenoisingState() = default;

  // Whether it has had all its passes.
  virtual bool finished() const = 0;
};

// Every call may throw OutOfMemory.
class DiffusionModel {
 public:
  virtual ~DiffusionModel() = default;

  // Encodes the prompts and draws the noise. The same drawing always begins the same. A picture to start from is
  // encoded in tiles, as decode() has them. Throws an Error if the model cannot draw this one.
  virtual std::unique_ptr<DenoisingState> begin(const Drawing& drawing, std::int64_t tile_side) = 0;

  // Gives each its next pass, in one batch. They have one size, but may differ in all else, and in how far they are.
  // After OutOfMemory they are of no more use.
  virtual void advance(std::span<DenoisingState* const> states) = 0;

  // Decodes a finished state, in tiles of that many pixels a side, or whole if that is 0. Empty if any value is not
  // finite.
  virtual std::optional<Picture> decode(const DenoisingState& state, std::int64_t tile_side) = 0;

  // Frees the memory of the text encoders, which are then read again for each prompt, a layer at a time. Returns false
  // if that was done before.
  virtual bool put_text_encoders_away() = 0;
};

}  // namespace promptherd
