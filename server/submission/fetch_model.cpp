#include "server/submission/fetch_model.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

fs::path local_path(const std::string& name, const fs::path& cwd) {
  const auto home = variable("HOME");
  return name.starts_with("~/") && home ? fs::path(*home) / name.substr(2) : cwd / name;
}

// Empty if the name is for the Hub.
std::optional<fs::path> folder_named(const std::string& name, const fs::path& cwd) {
  const fs::path path = local_path(name, cwd);
  std::error_code error;
  if (fs::is_directory(path, error)) return fs::canonical(path);
  if (fs::exists(path, error)) {
    refuse(
        "{} is a file, and a model is a folder. Name the folder that holds its config.json or model_index.json. A "
        "single-file Stable Diffusion checkpoint becomes such a folder with diffusers' from_single_file() and "
        "save_pretrained().",
        path.string());
  }
  if (is_hub_name(name)) return std::nullopt;
  refuse("there is no model folder {}, and '{}' is no Hub name such as org/model. Check the spelling.",
         path.lexically_normal().string(), shorten(name, 200));
}

Snapshot pull_from_hub(const std::string& name, const PullHooks& hooks, const Wanted& wanted) {
  return pull_model(name, HubSettings::from(current_environment()), hooks, wanted);
}

// The absolute path of a LoRA or a VAE. `name` is a path, ORG/NAME[@REVISION], or, for one LoRA among several,
// ORG/NAME/FILE.safetensors[@REVISION].
fs::path find_addition(const std::string& key, const std::string& name, const fs::path& cwd, const PullHooks& hooks,
                       Wanted wanted) {
  if (name.find('\0') != std::string::npos) refuse("'{}' holds a zero byte. Remove it.", key);
  const fs::path path = local_path(name, cwd);
  std::error_code error;
  if (fs::is_directory(path, error)) return fs::canonical(path);
  // A file keeps its own name even if it is a link, since in the cache that leads to a nameless blob.
  if (fs::exists(path, error)) return fs::canonical(path.parent_path()) / path.filename();

  const std::size_t at = std::min(name.find('@'), name.size());
  std::string repository = name.substr(0, at);
  if (const std::size_t slash = repository.find('/', repository.find('/') + 1);
      wanted.use == Use::lora && slash != std::string::npos) {
    wanted.file = repository.substr(slash + 1);
    repository.resize(slash);
  }
  const std::string hub_name = repository + name.substr(at);
  if (!contains(repository, "/") || repository.ends_with(".safetensors") || !is_hub_name(hub_name)) {
    refuse("'{}' names {}, which does not exist, and '{}' is no Hub name such as org/name. Check the spelling.", key,
           path.lexically_normal().string(), shorten(name, 200));
  }
  try {
    const Snapshot snapshot = pull_from_hub(hub_name, hooks, wanted);
    return snapshot.entry.empty() ? snapshot.folder : snapshot.folder / snapshot.entry;
  } catch (const Error& failure) {
    fail(failure.kind(), "'{}' is no path here, so it was looked for on the Hub: {}", key, failure.what());
  }
}

}  // namespace

Model fetch_model(const ModelOrder& order, const PullHooks& hooks, const std::function<void(const Model&)>& accept) {
  const bool full_precision = text_or_empty(order.params, "dtype") == "fp32";
  const std::string lora = text_or_empty(order.params, "lora");
  const std::string vae = text_or_empty(order.params, "vae");

  Model model{.params = order.params};
  const auto examine = [&](const fs::path& folder, CheckDepth depth) {
    if (!lora.empty() || !vae.empty()) {  // Nothing is fetched for a model that could not use it.
      check_model(folder, order.name, CheckDepth::configuration).engine.check(order.params, ParamScope::campaign);
    }
    if (!lora.empty()) model.params["lora"] = find_addition("lora", lora, order.cwd, hooks, {Use::lora}).string();
    if (!vae.empty())
      model.params["vae"] = find_addition("vae", vae, order.cwd, hooks, {Use::vae, full_precision}).string();
    model.folder = folder;
    model.facts = check_model(folder, order.name, depth, model.params);
    accept(model);
  };

  if (const auto folder = folder_named(order.name, order.cwd)) {
    examine(*folder, CheckDepth::tensors);
    return model;
  }
  PullHooks model_hooks = hooks;
  model_hooks.before_weights = [&](const fs::path& folder) { examine(folder, CheckDepth::configuration); };
  const Wanted wanted{vae.empty() ? Use::model : Use::model_without_vae, full_precision};
  model.revision = pull_from_hub(order.name, model_hooks, wanted).revision;
  check_model(model.folder, order.name, CheckDepth::tensors, model.params);
  return model;
}

}  // namespace promptherd
