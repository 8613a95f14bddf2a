#include "server/models/file_choice.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace promptherd::hub {
namespace {

constexpr std::array small_text_files{"config.json",           "generation_config.json",  "tokenizer.json",
                                      "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
                                      "chat_template.jinja"};
constexpr const char* single_weights = "model.safetensors";
constexpr const char* weights_index = "model.safetensors.index.json";

[[noreturn]] void refuse_other_weights(const std::set<std::string>& paths, const std::string& model) {
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(paths, [&](const std::string& path) { return path.ends_with(ending); });
  };
  if (paths.contains("adapter_config.json")) {
    refuse("'{}' is an adapter and not a whole model. Merge it into its base model, and give that folder.", model);
  }
  if (has(".gguf")) {
    refuse("'{}' has GGUF weights, which the engine does not read. Use the safetensors model that it was made from.",
           model);
  }
  if (!has(".safetensors") && (has(".bin") || has(".pt") || has(".pth") || has(".ckpt"))) {
    refuse(
        "'{}' has only pickled weights, which can run code and which the engine does not read. Use a revision with "
        "safetensors, or convert it with transformers' save_pretrained() and give that folder.",
        model);
  }
  refuse("'{}' has neither {} nor {}. Use a model in the format of transformers.", model, single_weights,
         weights_index);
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
    refuse(
        "'{}' has no tokenizer.json. If it is a text model, save it and its tokenizer with transformers' "
        "save_pretrained(), and give that folder.",
        model);
  }
  for (const char* path : small_text_files) {
    if (paths.contains(path)) choice.small_files.emplace_back(path);
  }
  return choice;
}

}  // namespace

FileChoice choose_files(const std::set<std::string>& paths, const std::string& model) {
  if (paths.contains("model_index.json")) {
    refuse("'{}' is a diffusers pipeline (it has model_index.json), which the engine does not run. Use --command.",
           model);
  }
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
