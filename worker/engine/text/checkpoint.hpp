#pragma once

#include <filesystem>

#include "worker/engine/text/architecture.hpp"
#include "worker/engine/text/generation.hpp"
#include "worker/engine/text/prompter.hpp"

namespace promptherd {

// All that a text model's folder holds, bar the weights.
struct TextCheckpoint {
  Architecture architecture;
  GenerationDefaults defaults;
  Prompter prompter;
};

// Refuses a folder that the engine cannot run, naming the file and the setting.
TextCheckpoint read_text_checkpoint(const std::filesystem::path& folder);

// What --check prints.
Json describe(const TextCheckpoint& checkpoint);

}  // namespace promptherd
