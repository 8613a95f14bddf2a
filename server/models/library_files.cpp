#include "server/models/library_files.hpp"

#include <algorithm>
#include <map>
#include <regex>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::hub {
namespace {

// Copies for other runtimes.
bool is_for_others(const fs::path& path) {
  return is_listed(*path.begin(), std::array{"onnx", "openvino", "original", "metal", "coreml"});
}

bool is_small_file(const fs::path& path) {
  return is_listed(path.extension(),
                   std::array{".json", ".txt", ".model", ".tiktoken", ".jinja", ".py", ".spm", ".codes"})
             ? !contains(path.filename().native(), ".index.")
             : path.filename().native().starts_with("tokenizer.model.");
}

// One set of those that `names` has, which are the files of one folder. Returns whether there was any.
bool choose_weights(const fs::path& folder, const std::set<std::string>& names, FileChoice& choice) {
  for (const std::string stem : {"model", "diffusion_pytorch_model", "consolidated"}) {
    for (const char* ending : {".safetensors", ".safetensors.index.json", ".fp16.safetensors"}) {
      if (!names.contains(stem + ending)) continue;
      (contains(ending, ".json") ? choice.indexes : choice.weights).push_back(folder / (stem + ending));
      return true;
    }
  }
  // Older quantized models name their one file after the method.
  const auto is_model = [](const std::string& name) {
    return name.ends_with(".safetensors") && !name.starts_with("adapter_") && !contains(name, "-of-");
  };
  if (std::ranges::count_if(names, is_model) != 1) return false;
  choice.weights.push_back(folder / *std::ranges::find_if(names, is_model));
  return true;
}

}  // namespace

FileChoice choose_library_files(const std::set<std::string>& paths, const std::string& model) {
  const bool is_pipeline = paths.contains("model_index.json");
  FileChoice choice;
  std::map<fs::path, std::set<std::string>> folders;
  for (const fs::path path : paths) {
    if (is_for_others(path) || std::distance(path.begin(), path.end()) > 2) continue;
    folders[path.parent_path()].insert(path.filename());
    if (is_small_file(path)) choice.small_files.push_back(path);
  }
  for (const auto& [folder, names] : folders) {
    // Sentence transformers number the folders of their further layers. Others hold checkpoints, or other variants.
    const bool is_layer = !folder.empty() && std::isdigit(static_cast<unsigned char>(folder.native().front())) != 0;
    const bool is_needed = is_pipeline ? !folder.empty() && names.contains("config.json") : folder.empty();
    if ((is_needed || is_layer) && !choose_weights(folder, names, choice) &&
        (is_needed || names.contains("pytorch_model.bin"))) {
      if (names.contains("adapter_config.json"))
        refuse("'{}' is an adapter, not a whole model. Merge it into its base model, and give that folder.", model);
      refuse(
          "'{}' has no safetensors weights{} in one file or with an index, and no others are downloaded, since pickles "
          "can run code. Use a revision that has them, or give a folder.",
          model, folder.empty() ? "" : " in " + folder.string());
    }
  }
  if (choice.weights.empty() && choice.indexes.empty())
    refuse("'{}' has no safetensors weights. Check the name.", model);
  return choice;
}

FileChoice choose_gguf(const std::set<std::string>& paths, const std::string& asked, const std::string& model) {
  static const std::regex part(R"(-\d{5}(-of-\d{5}\.gguf)$)");
  const auto first_part = [](const std::string& path) { return std::regex_replace(path, part, "-00001$1"); };
  Paths files;
  std::ranges::copy_if(paths, std::back_inserter(files), [&](const std::string& path) {
    return path.ends_with(".gguf") && first_part(path) == path && !contains(path, "mmproj");
  });
  if (files.empty())
    refuse("'{}' has no GGUF file. For its safetensors, <<@pass engine vllm>> or transformers.", model);
  const std::string file = asked.empty() && files.size() == 1 ? files.front() : first_part(asked);
  if (!is_listed(file, files)) {
    if (!asked.empty())
      refuse("'{}' has no file '{}'. {}", model, shorten(asked, 200), shorten(suggest(asked, files), 500));
    refuse("'{}' has {} GGUF files. Name one, as in {}/{}, and <<@pass engine llama.cpp>>. They are {}", model,
           files.size(), model.substr(0, model.find('@')), files.front(), shorten(join(files, ", "), 1000));
  }
  FileChoice choice{.entry = file};
  std::ranges::copy_if(paths, std::back_inserter(choice.weights),
                       [&](const std::string& path) { return first_part(path) == file; });
  if (std::smatch count; std::regex_search(file, count, part) &&
                         std::ssize(choice.weights) != parse_integer(count[1].str().substr(4, 5))) {
    refuse("'{}' lacks some parts of {}. Use another revision of the model.", model, file);
  }
  return choice;
}

}  // namespace promptherd::hub
