#include "worker/engine/text/checkpoint.hpp"

#include "common/base/error.hpp"
#include "common/base/files.hpp"

namespace promptherd {
namespace {

[[noreturn]] void refuse_folder(const fs::path& folder) {
  if (!fs::is_directory(folder)) refuse("there is no model folder {}. Check the path.", folder.string());
  if (fs::exists(folder / "adapter_config.json")) {
    refuse("the model is an adapter alone. Merge it into its base model with merge_and_unload() and save that.");
  }
  for (const auto& entry : fs::directory_iterator(folder)) {
    const fs::path name = entry.path().filename();
    if ((name.extension() == ".safetensors" || name.extension() == ".ckpt") && !name.string().starts_with("model")) {
      refuse(
          "there is no config.json in {}, and {} looks like a single-file checkpoint, which the engine does not read. "
          "Convert it with diffusers' from_single_file() and save_pretrained().",
          folder.string(), name.string());
    }
  }
  refuse("there is no config.json in {}, and no model_index.json. Give the folder that save_pretrained() wrote.",
         folder.string());
}

}  // namespace

TextCheckpoint read_text_checkpoint(const fs::path& folder) {
  if (!fs::exists(folder / "config.json")) refuse_folder(folder);
  const Settings config = Settings::read(folder / "config.json");
  const Architecture architecture = read_architecture(config);
  const fs::path generation = folder / "generation_config.json";
  // A model with a vision encoder may name its end token among the decoder's settings alone.
  const Settings ends = config.find("eos_token_id") ? config : config.child("text_config");
  return {architecture, GenerationDefaults(fs::exists(generation) ? Settings::read(generation) : config, ends),
          Prompter(folder, architecture.model_type)};
}

Json describe(const TextCheckpoint& checkpoint) {
  Json facts = {{"kind", "text"},
                {"tasks", checkpoint.defaults.declare(checkpoint.prompter.has_chat_template()).to_json()},
                {"architecture", checkpoint.architecture.name},
                {"model_type", checkpoint.architecture.model_type},
                {"vocabulary", checkpoint.architecture.vocabulary},
                {"context_length", checkpoint.architecture.context_length},
                {"chat_template", checkpoint.prompter.has_chat_template()}};
  if (const std::string& error = checkpoint.prompter.template_error(); !error.empty())
    facts["chat_template_error"] = error;
  return facts;
}

}  // namespace promptherd
