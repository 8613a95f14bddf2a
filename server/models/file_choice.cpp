#include "server/models/file_choice.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/models/library_files.hpp"

namespace promptherd::hub {
namespace {

constexpr std::array small_text_files{"config.json",
                                      "generation_config.json",
                                      "tokenizer.json",
                                      "tokenizer_config.json",
                                      "special_tokens_map.json",
                                      "added_tokens.json",
                                      "chat_template.jinja",
                                      "chat_template.json",
                                      "preprocessor_config.json",
                                      "processor_config.json",
                                      "modules.json",
                                      "sentence_bert_config.json",
                                      "config_sentence_transformers.json"};
constexpr const char* single_weights = "model.safetensors";
constexpr const char* weights_index = "model.safetensors.index.json";

bool has_ending(const std::set<std::string>& paths, std::string_view ending) {
  return std::ranges::any_of(paths, [&](const std::string& path) { return path.ends_with(ending); });
}

[[noreturn]] void refuse_other_weights(const std::set<std::string>& paths, const std::string& model) {
  const auto has = [&](std::string_view ending) { return has_ending(paths, ending); };
  if (paths.contains("adapter_config.json")) {
    refuse("'{}' is an adapter and not a whole model. Merge it into its base model, and give that folder.", model);
  }
  if (has(".gguf")) {
    refuse("'{}' has GGUF weights, which the built-in engine does not read. To run it, <<@pass engine llama.cpp>>.",
           model);
  }
  if (!has(".safetensors") && (has(".bin") || has(".pt") || has(".pth") || has(".ckpt"))) {
    refuse(
        "'{}' has only pickled weights, which can run code and which the engine does not read. Use a revision with "
        "safetensors, or convert it with transformers' save_pretrained() and give that folder.",
        model);
  }
  if (has(".safetensors") && !paths.contains("config.json")) {
    refuse(
        "'{}' has weights but no config.json or model_index.json. If it is a LoRA, give it as the parameter 'lora' "
        "beside its "
        "base model. If it is a single-file checkpoint, convert it with diffusers' from_single_file() and "
        "save_pretrained(), and give that folder.",
        model);
  }
  refuse("'{}' has neither {} nor {}. Use a model in the format of transformers.", model, single_weights,
         weights_index);
}

// Sentence transformers keep each further module in a numbered folder, such as 1_Pooling.
void add_module_files(const std::set<std::string>& paths, const std::string& model, FileChoice& choice) {
  for (const fs::path path : paths) {
    const fs::path folder = path.parent_path();
    if (folder.empty() || folder.has_parent_path() || !parse_integer(split(folder.native(), '_').front())) continue;
    if (path.filename() == "config.json") choice.small_files.push_back(path);
    if (path.filename() == single_weights) choice.weights.push_back(path);
    if (path.filename() == "pytorch_model.bin" && !paths.contains(folder / single_weights)) {
      refuse(
          "'{}' has only pickled weights in {}, which can run code and which the engine does not read. Use a revision "
          "with safetensors, or convert it with SentenceTransformer's save() and give that folder.",
          model, folder.string());
    }
  }
}

FileChoice choose_text_files(const std::set<std::string>& paths, const std::string& model) {
  FileChoice choice;
  if (paths.contains(single_weights)) {
    choice.weights = {single_weights};
  } else if (paths.contains(weights_index)) {
    choice.indexes = {weights_index};
  } else {
    refuse_other_weights(paths, model);
  }
  if (!paths.contains("config.json")) {
    refuse("'{}' has no config.json. Use a model in the format of transformers.", model);
  }
  if (!paths.contains("tokenizer.json")) {
    refuse("'{}' has no tokenizer.json, which the built-in engine needs. To run it, <<@pass engine transformers>>.",
           model);
  }
  for (const char* path : small_text_files) {
    if (paths.contains(path)) choice.small_files.emplace_back(path);
  }
  if (paths.contains("modules.json")) add_module_files(paths, model, choice);
  return choice;
}

// The parts of a repository in diffusers' layout.
class PartChooser {
 public:
  PartChooser(const std::set<std::string>& paths, const std::set<std::string>& cached, const Wanted& wanted,
              const std::string& model)
      : paths_(paths), cached_(cached), wanted_(wanted), model_(model) {}

  FileChoice pipeline() && {
    const bool has_unet = paths_.contains("unet/config.json");
    const bool may_be_flux = paths_.contains("transformer/config.json") &&
                             paths_.contains("text_encoder_2/config.json") &&
                             !paths_.contains("text_encoder_3/config.json");
    if (!has_unet && !may_be_flux) {
      refuse(
          "'{}' is a diffusers pipeline without a UNet or FLUX's parts, and the built-in engine runs Stable Diffusion "
          "1, 2 and XL, and FLUX.1. To run it, <<@pass engine diffusers>>.",
          model_);
    }
    for (const char* path : {"model_index.json", "scheduler/scheduler_config.json"}) add_small(path);
    add_network(has_unet ? "unet/" : "transformer/", "diffusion_pytorch_model");
    if (wanted_.use == Use::model_without_vae) {
      add_small("vae/config.json");  // The model is first checked by itself.
    } else {
      add_network("vae/", "diffusion_pytorch_model");
    }
    add_text_part("");
    if (paths_.contains("text_encoder_2/config.json")) add_text_part("_2");
    return std::move(choice_);
  }

  FileChoice vae() && {
    if (paths_.contains("vae/config.json")) choice_.entry = "vae";
    add_network(choice_.entry.empty() ? "" : "vae/", "diffusion_pytorch_model");
    return std::move(choice_);
  }

 private:
  void add_small(const std::string& path) {
    if (!paths_.contains(path)) refuse("'{}' has no {}. Use a repository in the layout of diffusers.", model_, path);
    choice_.small_files.push_back(path);
  }

  void add_text_part(const std::string& suffix) {
    add_network("text_encoder" + suffix + "/", "model");
    const std::string folder = "tokenizer" + suffix + "/";
    if (paths_.contains(folder + "tokenizer.json")) {
      add_small(folder + "tokenizer.json");
    } else {
      for (const char* name : {"vocab.json", "merges.txt"}) add_small(folder + name);
    }
    for (const char* name : {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}) {
      if (paths_.contains(folder + name)) add_small(folder + name);
    }
  }

  void add_network(const std::string& folder, const std::string& stem) {
    add_small(folder + "config.json");
    const std::string start = folder + stem;
    Paths candidates = {start + ".fp16.safetensors", start + ".safetensors.index.fp16.json",
                        start + ".safetensors.fp16.index.json"};
    candidates.insert(wanted_.full_precision ? candidates.begin() : candidates.end(),
                      {start + ".safetensors", start + ".safetensors.index.json"});
    std::erase_if(candidates, [&](const std::string& path) { return !paths_.contains(path); });
    if (!wanted_.full_precision) {
      std::ranges::stable_partition(candidates, [&](const std::string& path) { return cached_.contains(path); });
    }
    if (candidates.empty()) refuse_without_weights(start);
    (candidates.front().ends_with(".json") ? choice_.indexes : choice_.weights).push_back(candidates.front());
  }

  [[noreturn]] void refuse_without_weights(const std::string& start) const {
    const bool pickled = std::ranges::any_of(paths_, [&](const std::string& path) {
      return path.ends_with(".bin") && fs::path(path).parent_path() == fs::path(start).parent_path();
    });
    refuse(
        "'{}' has no {}.safetensors{}. Use a revision with safetensors, or convert it with diffusers' "
        "save_pretrained() and give that folder.",
        model_, start, pickled ? ", only pickled weights, which can run code and which the engine does not read" : "");
  }

  const std::set<std::string>& paths_;
  const std::set<std::string>& cached_;
  const Wanted& wanted_;
  const std::string& model_;
  FileChoice choice_;
};

FileChoice choose_lora(const std::set<std::string>& paths, const std::string& asked, const std::string& model) {
  Paths files;
  std::ranges::copy_if(paths, std::back_inserter(files),
                       [](const std::string& path) { return path.ends_with(".safetensors"); });
  if (files.empty())
    refuse("'{}' has no safetensors file, and pickles are never loaded. Convert the LoRA, and give its path.", model);
  std::string file = asked;
  if (file.empty()) file = files.size() == 1 ? files.front() : "pytorch_lora_weights.safetensors";
  if (!is_listed(file, files)) {
    if (!asked.empty())
      refuse("'{}' has no safetensors file '{}'. {}", model, shorten(asked, 200), shorten(suggest(asked, files), 500));
    refuse("'{}' has {} safetensors files. Name one, as in {}/{}.", model, files.size(),
           model.substr(0, model.find('@')), files.front());
  }
  // PEFT keeps the strength in a file of its own, so the engine needs the folder.
  const fs::path folder = fs::path(file).parent_path();
  if (const std::string config = folder / "adapter_config.json";
      fs::path(file).filename() == "adapter_model.safetensors" && paths.contains(config)) {
    return {.small_files = {config}, .weights = {file}, .entry = folder};
  }
  return {.weights = {file}, .entry = file};
}

}  // namespace

FileChoice choose_files(const std::set<std::string>& paths, const std::set<std::string>& cached, const Wanted& wanted,
                        const std::string& model) {
  const auto has = [&](std::string_view ending) { return has_ending(paths, ending); };
  if (wanted.use == Use::gguf ||
      (wanted.use == Use::library && (!wanted.file.empty() || (has(".gguf") && !has(".safetensors")))))
    return choose_gguf(paths, wanted.file, model);
  if (wanted.use == Use::library) return choose_library_files(paths, model);
  if (wanted.use == Use::lora) return choose_lora(paths, wanted.file, model);
  if (wanted.use == Use::vae) return PartChooser(paths, cached, wanted, model).vae();
  if (paths.contains("model_index.json")) return PartChooser(paths, cached, wanted, model).pipeline();
  return choose_text_files(paths, model);
}

Paths all_weights(const FileChoice& choice, const fs::path& folder, const std::set<std::string>& paths,
                  const std::string& model) {
  std::set<std::string> weights(choice.weights.begin(), choice.weights.end());
  for (const std::string& index : choice.indexes) {
    // A large model's index has some 100,000 keys, too many for Json.
    const auto content = nlohmann::json::parse(read_file(folder / index), nullptr, false);
    const auto map = content.find("weight_map");
    if (map == content.end() || !map->is_object() || map->empty()) {
      refuse("{} of '{}' has no weight_map. Use another revision of the model.", index, model);
    }
    for (const auto& name : *map) {
      const std::string shard = fs::path(index).parent_path() / (name.is_string() ? name.get<std::string>() : "");
      if (!shard.ends_with(".safetensors") || !paths.contains(shard)) {
        refuse("{} of '{}' names '{}', which is none of its safetensors files. Use another revision of the model.",
               index, model, shorten(shard, 100));
      }
      weights.insert(shard);
    }
  }
  return {weights.begin(), weights.end()};
}

}  // namespace promptherd::hub
