#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "worker/engine/image/architecture.hpp"
#include "worker/engine/image/prompt_tokenizer.hpp"
#include "worker/engine/image/schedule.hpp"

namespace promptherd {

enum class ImageFamily { stable_diffusion, sdxl, flux };

struct TextPart {
  std::string name;  // Its folder: "text_encoder" or "text_encoder_2".
  std::variant<ClipShape, T5Shape> shape;
  PromptTokenizer tokenizer;
};

// How much of a prompt is read.
struct PromptLength {
  bool whole = false;                       // Else what one window holds, as in diffusers.
  std::optional<std::int64_t> t5_tokens{};  // Exactly what T5 is to read, padding included.
};

struct PromptTokens {
  std::vector<std::vector<TokenId>> ids;  // For each text encoder, its windows one after another.
  std::int64_t dropped = 0;               // From the prompt's end.
  std::int64_t beyond_window = 0;         // What would have been dropped, if the prompt were cut.
};

// All that a diffusers pipeline's folder holds, bar the weights.
struct ImageCheckpoint {
  std::filesystem::path folder;
  std::filesystem::path vae_folder;
  std::string pipeline;  // diffusers' class.
  ImageFamily family;
  bool zeros_for_no_negative;  // Else a missing negative prompt counts as empty text.
  bool names_safety_checker;
  std::vector<TextPart> text_parts;
  std::variant<UnetShape, FluxShape> denoiser;
  VaeShape vae;
  Scheduler scheduler;

  PromptTokens tokenize(const std::string& text, PromptLength length = {}) const;

  // The denoiser's folder: "unet" or "transformer".
  std::string denoiser_name() const { return family == ImageFamily::flux ? "transformer" : "unet"; }

  // The size that it was trained on, and what the sides of an image are multiples of.
  ImageSize usual_size() const;
  std::int64_t side_step() const { return vae.scale() * (family == ImageFamily::flux ? flux_patch_side : 1); }

  // Whether it was distilled to draw in a few steps without guidance: SD-Turbo, SDXL-Turbo or FLUX.1-schnell.
  bool takes_few_steps() const;
};

// Whether the folder has diffusers' layout.
bool is_pipeline(const std::filesystem::path& folder);

// Refuses a folder that the engine cannot run, naming the file and the setting. `vae`, unless it is empty, is the
// folder of a replacement, or of a pipeline that has one.
ImageCheckpoint read_image_checkpoint(const std::filesystem::path& folder, const std::filesystem::path& vae = {});

// What --check prints.
Json describe(const ImageCheckpoint& checkpoint);

}  // namespace promptherd
