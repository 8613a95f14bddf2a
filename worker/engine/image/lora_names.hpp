// What the tensors of a LoRA file are called, by diffusers, PEFT and kohya's scripts.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

namespace promptherd {

// A linear or convolutional layer of a pipeline.
struct LoraTarget {
  std::string part;   // "unet", "transformer", "text_encoder" or "text_encoder_2".
  std::string layer;  // diffusers' name with '_' for '.', since kohya's names do not tell the two apart.

  auto operator<=>(const LoraTarget&) const = default;
};

// `layer` is the name in the checkpoint, without ".weight".
LoraTarget lora_target(const std::string& part, const std::string& layer);

// What the names depend on.
struct LoraBase {
  std::string denoiser;               // "unet" or "transformer".
  std::int64_t layers_per_level = 0;  // The UNet's: kohya's names for SDXL count its layers straight through.
};

// The outputs that belong to one of diffusers' layers, where the original code has one matrix for several. They are
// counted in parts of equal height.
struct LoraRows {
  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t of = 1;
  bool halves_swapped = false;
};

struct LoraPiece {
  LoraTarget target;
  LoraRows rows{};
};

enum class LoraRole { down, up, alpha };

struct LoraName {
  std::vector<LoraPiece> pieces;
  LoraRole role;
};

// Refuses a tensor that is no part of a plain LoRA.
LoraName parse_lora_name(const std::string& name, const LoraBase& base);

}  // namespace promptherd
