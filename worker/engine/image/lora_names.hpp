// What the tensors of a LoRA file are called, by diffusers, PEFT and kohya's scripts.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace promptherd {

// A linear or convolutional layer of a pipeline.
struct LoraTarget {
  std::string part;   // "unet", "text_encoder" or "text_encoder_2".
  std::string layer;  // diffusers' name with '_' for '.', since kohya's names do not tell the two apart.

  auto operator<=>(const LoraTarget&) const = default;
};

// `layer` is the name in the checkpoint, without ".weight".
LoraTarget lora_target(const std::string& part, const std::string& layer);

enum class LoraRole { down, up, alpha };

struct LoraName {
  LoraTarget target;
  LoraRole role;
};

// `layers_per_level` is the UNet's: kohya's names for SDXL count its layers straight through.
// Refuses a tensor that is no part of a plain LoRA.
LoraName parse_lora_name(const std::string& name, std::int64_t layers_per_level);

}  // namespace promptherd
