#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "worker/engine/image/lora_names.hpp"
#include "worker/engine/runtime/safetensors.hpp"

namespace promptherd {

// The names of the tensors that change one layer, whose weight W becomes W + factor * up * down.
struct LoraLayer {
  std::string down;
  std::string up;
  std::string alpha;  // If there is one, the factor is also multiplied by it and divided by the rank.
  double factor = 1;
  LoraRows rows;  // Of `up`.
};

struct LoraFile {
  StoredTensors tensors;
  std::map<LoraTarget, LoraLayer> layers;
};

// `path` is a safetensors file, or a folder that has one. PEFT's settings are taken from the file's metadata, where
// diffusers puts them, or from adapter_config.json beside an adapter_model.safetensors.
// Refuses anything but a whole, plain LoRA; the message goes on from "cannot use the LoRA: ".
LoraFile read_lora_file(const std::filesystem::path& path, const LoraBase& base);

}  // namespace promptherd
