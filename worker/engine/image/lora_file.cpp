#include "worker/engine/image/lora_file.hpp"

#include <cmath>
#include <set>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/settings.hpp"

namespace promptherd {
namespace {

fs::path find_file(const fs::path& path) {
  if (!fs::exists(path)) refuse("there is no such file. Check the path, and that this host can see it.");
  if (!fs::is_directory(path)) {
    const std::set<fs::path> pickles = {".bin", ".pt", ".pth", ".ckpt"};
    if (pickles.contains(path.extension())) {
      refuse("it is a pickle, which could run code and is never loaded. Convert it to safetensors.");
    }
    return path;
  }
  for (const char* usual : {"adapter_model.safetensors", "pytorch_lora_weights.safetensors"}) {
    if (fs::exists(path / usual)) return path / usual;
  }
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(path)) {
    if (entry.path().extension() == ".safetensors") files.push_back(entry.path());
  }
  if (files.size() != 1) refuse("the folder has {} safetensors files. Name the file of the LoRA.", files.size());
  return files.front();
}

// PEFT's settings for one part. diffusers keeps those of all parts in one object, as in "unet.lora_alpha".
Settings peft_settings(const fs::path& path, const Json& metadata, const std::string& part) {
  if (path.filename() == "adapter_model.safetensors") {
    return Settings::read_if_present(path.parent_path() / "adapter_config.json");
  }
  const std::string source = "its lora_adapter_metadata";
  const Json* text = find_member(metadata, "lora_adapter_metadata");
  const Settings all(text ? parse_json(expect_string(*text, source), source) : Json::object(), source);
  Json own = Json::object();
  for (const auto& item : all.json().items()) {
    if (item.key().starts_with(part + ".")) own[item.key().substr(part.size() + 1)] = item.value();
    if (!contains(item.key(), ".")) own[item.key()] = item.value();
  }
  return {own, source};
}

double peft_factor(const Settings& peft, const LoraTarget& target, std::int64_t rank) {
  if (!peft.find("lora_alpha")) return 1;
  double alpha = peft.number("lora_alpha");
  const Settings exceptions = peft.child("alpha_pattern");
  for (const auto& item : exceptions.json().items()) {
    if (item.key().find_first_of("^$*+?[(|\\") != std::string::npos) {
      refuse("{} is a regular expression, which the built-in engine does not implement. Write out the layers' names.",
             exceptions.describe(item.key()));
    }
    if (("_" + target.layer).ends_with("_" + lora_target(target.part, item.key()).layer)) {
      alpha = exceptions.number(item.key());
      break;
    }
  }
  return alpha / (peft.flag("use_rslora", false) ? std::sqrt(rank) : static_cast<double>(rank));
}

void add_tensor(LoraLayer& layer, const std::string& name, LoraRole role, LoraRows rows) {
  std::string* place = &layer.alpha;
  if (role != LoraRole::alpha) place = role == LoraRole::down ? &layer.down : &layer.up;
  if (!place->empty()) refuse("'{}' and '{}' change the same layer. Save one adapter to a file.", *place, name);
  *place = name;
  if (role == LoraRole::up) layer.rows = rows;
}

}  // namespace

LoraFile read_lora_file(const fs::path& path, const LoraBase& base) {
  const fs::path found = find_file(path);
  SafetensorsFile file = map_safetensors_file(found);
  LoraFile lora{std::move(file.tensors)};
  for (const auto& [name, tensor] : lora.tensors) {
    const auto [pieces, role] = parse_lora_name(name, base);
    for (const LoraPiece& piece : pieces) add_tensor(lora.layers[piece.target], name, role, piece.rows);
  }
  if (lora.layers.empty()) refuse("it has no tensors. Check that it is the right file.");

  std::map<std::string, Settings> settings;
  for (auto& [target, layer] : lora.layers) {
    if (layer.down.empty() || layer.up.empty()) {
      refuse("it lacks one of the two matrices for {} of the {}. Download or copy it again.", target.layer,
             target.part);
    }
    const std::vector<std::int64_t>& shape = lora.tensors.at(layer.down).shape;
    if (shape.size() < 2 || shape.front() == 0)
      refuse("its tensor '{}' is no matrix. Download or copy it again.", layer.down);
    if (!settings.contains(target.part))
      settings.emplace(target.part, peft_settings(found, file.metadata, target.part));
    if (layer.alpha.empty()) layer.factor = peft_factor(settings.at(target.part), target, shape.front());
  }
  return lora;
}

}  // namespace promptherd
