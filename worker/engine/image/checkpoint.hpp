#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/clip_tokenizer.hpp"
#include "worker/engine/image/schedule.hpp"

namespace promptherd {

struct TextPart {
  std::string name;  // Its folder: "text_encoder" or "text_encoder_2".
  ClipShape shape;
  ClipTokenizer tokenizer;
};

struct PromptTokens {
  std::vector<std::vector<TokenId>> ids;  // For each text encoder.
  std::int64_t dropped = 0;               // The most that any of them lost.
};

// All that a diffusers pipeline's folder holds, bar the weights.
struct ImageCheckpoint {
  std::filesystem::path folder;
  std::filesystem::path vae_folder;
  std::string pipeline;  // diffusers' class.
  bool xl;
  bool zeros_for_no_negative;  // Else a missing negative prompt counts as empty text.
  bool names_safety_checker;
  std::vector<TextPart> text_parts;
  UnetShape unet;
  VaeShape vae;
  Scheduler scheduler;

  PromptTokens tokenize(const std::string& text) const;
};

// Whether the folder has diffusers' layout.
bool is_pipeline(const std::filesystem::path& folder);

// Refuses a folder that the engine cannot run, naming the file and the setting. `vae`, unless it is empty, is the
// folder of a replacement, or of a pipeline that has one.
ImageCheckpoint read_image_checkpoint(const std::filesystem::path& folder, const std::filesystem::path& vae = {});

// What --check prints.
Json describe(const ImageCheckpoint& checkpoint);

}  // namespace promptherd
