#include "server/submission/fetch_model.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/hash.hpp"
#include "server/models/library_files.hpp"
#include "server/submission/engines/named_engine.hpp"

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
  if (name.ends_with(".gguf") || contains(name, ".gguf@"))
    refuse_field("model", "{} is a GGUF file. To run it, <<@pass engine llama.cpp>>.", name);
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

// ORG/NAME/FILE[@REVISION] becomes ORG/NAME[@REVISION], and FILE is wanted.
std::string without_file(const std::string& name, Wanted& wanted) {
  const std::size_t at = std::min(name.find('@'), name.size());
  const std::size_t slash = name.find('/', name.find('/') + 1);
  if (slash >= at) return name;
  wanted.file = name.substr(slash + 1, at - slash - 1);
  return name.substr(0, slash) + name.substr(at);
}

// A file keeps its own name even if it is a link, since in the cache that leads to a nameless blob.
fs::path absolute_file(const fs::path& path) { return fs::canonical(path.parent_path()) / path.filename(); }

// The absolute path of a LoRA or a VAE. `name` is a path, ORG/NAME[@REVISION], or, for one LoRA among several,
// ORG/NAME/FILE.safetensors[@REVISION].
fs::path find_addition(const std::string& key, const std::string& name, const fs::path& cwd, const PullHooks& hooks,
                       Wanted wanted) {
  if (name.find('\0') != std::string::npos) refuse("'{}' holds a zero byte. Remove it.", key);
  const fs::path path = local_path(name, cwd);
  std::error_code error;
  if (fs::is_directory(path, error)) return fs::canonical(path);
  if (fs::exists(path, error)) return absolute_file(path);

  const std::string hub_name = wanted.use == Use::lora ? without_file(name, wanted) : name;
  const std::string repository = hub_name.substr(0, hub_name.find('@'));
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

// Of a place in the Hub's cache, which is known before the download has returned it.
std::string commit_in(const fs::path& place) {
  for (fs::path path = place; path.has_relative_path(); path = path.parent_path()) {
    if (path.parent_path().filename() == "snapshots" && is_hex(path.filename().native(), 40)) return path.filename();
  }
  return "";
}

Model fetch_for_builtin(const CampaignSpec& order, const PullHooks& hooks,
                        const std::function<void(const Model&)>& accept) {
  const bool full_precision = text_or_empty(order.params, "dtype") == "fp32";
  const std::string lora = text_or_empty(order.params, "lora");
  const std::string vae = text_or_empty(order.params, "vae");

  Model model{.params = order.params};
  const auto examine = [&](const fs::path& folder, CheckDepth depth) {
    if (!lora.empty() || !vae.empty()) {  // Nothing is fetched for a model that could not use it.
      check_model(folder, order.model, CheckDepth::configuration).engine.check(order.params, ParamScope::campaign);
    }
    const auto add = [&](const std::string& key, const std::string& name, const Wanted& wanted) {
      model.params[key] =
          checking_field(key, [&] { return find_addition(key, name, order.cwd, hooks, wanted).string(); });
    };
    if (!lora.empty()) add("lora", lora, {Use::lora});
    if (!vae.empty()) add("vae", vae, {Use::vae, full_precision});
    model.folder = folder;
    model.facts = check_model(folder, order.model, depth, model.params);
    accept(model);
  };

  if (const auto folder = folder_named(order.model, order.cwd)) {
    examine(*folder, CheckDepth::tensors);
    return model;
  }
  PullHooks model_hooks = hooks;
  model_hooks.before_weights = [&](const fs::path& folder) {
    model.revision = commit_in(folder);
    examine(folder, CheckDepth::configuration);
  };
  const Wanted wanted{vae.empty() ? Use::model : Use::model_without_vae, full_precision};
  model.revision = pull_from_hub(order.model, model_hooks, wanted).revision;
  check_model(model.folder, order.model, CheckDepth::tensors, model.params);
  return model;
}

// Empty if the name is for the Hub.
std::optional<fs::path> find_locally(const CampaignSpec& spec, Use use) {
  const fs::path path = local_path(spec.model, spec.cwd);
  const bool takes_files = use == Use::gguf || !spec.server.empty();
  std::error_code error;
  if (takes_files && fs::is_regular_file(path, error)) return absolute_file(path);
  if (Wanted wanted; takes_files && !fs::exists(path, error) && is_hub_name(without_file(spec.model, wanted)) &&
                     !spec.model.starts_with('.') &&
                     (wanted.file.empty() ? !spec.model.ends_with(".gguf") : wanted.file.ends_with(".gguf"))) {
    return std::nullopt;
  }
  if (takes_files && spec.model.ends_with(".gguf") && !fs::exists(path, error))
    refuse_field("model", "there is no file {}. Check the spelling, or write one of the Hub as ORG/NAME/FILE.gguf.",
                 path.lexically_normal().string());
  auto folder = folder_named(spec.model, spec.cwd);
  if (!folder || use != Use::gguf) return folder;
  std::set<std::string> names;
  for (const fs::path& entry : entries_of(*folder)) names.insert(entry.filename());
  return *folder / hub::choose_gguf(names, "", spec.model).entry;
}

Model fetch_for(const NamedEngine& engine, CampaignSpec spec, const PullHooks& hooks,
                const std::function<void(const Model&)>& accept) {
  Model model{.params = spec.params};
  const auto examine = [&](const fs::path& place) {
    spec.model_folder = model.folder = place;
    model.facts = describe_engine(engine, spec);
    accept(model);
  };
  if (const auto place = find_locally(spec, engine.files)) {
    examine(*place);
    return model;
  }
  Wanted wanted{.use = engine.files,
                .to_pull = spec.model + " --engine " + (spec.server.empty() ? spec.engine : "vllm")};
  const std::string name = without_file(spec.model, wanted);
  PullHooks model_hooks = hooks;
  model_hooks.before_weights = [&](const fs::path& place) {
    model.revision = commit_in(place);
    examine(place);
  };
  model.revision = pull_from_hub(name, model_hooks, wanted).revision;
  return model;
}

}  // namespace

Model fetch_model(const CampaignSpec& spec, const PullHooks& hooks, const std::function<void(const Model&)>& accept) {
  const NamedEngine* engine = named_engine_of(spec);
  bool is_accepting = false;  // What is refused then is about the prompts or the settings.
  const auto accept_noted = [&](const Model& model) {
    is_accepting = true;
    accept(model);
    is_accepting = false;
  };
  try {
    return engine != nullptr ? fetch_for(*engine, spec, hooks, accept_noted)
                             : fetch_for_builtin(spec, hooks, accept_noted);
  } catch (const Error& error) {
    if (is_accepting || error.kind() == ErrorKind::storage || error.kind() == ErrorKind::unavailable) throw;
    error.rethrow("", "", {.field = "model"});
  }
}

void look_at_model(CampaignSpec spec, const std::function<void()>& check_wanted,
                   const std::function<void(const Model&)>& accept) {
  class BeforeWeights : public std::exception {};
  PullHooks hooks{.before_weights = [](const fs::path&) { throw BeforeWeights(); }};
  hooks.cancelled = [&] {
    check_wanted();
    return false;
  };
  bool is_seen = false;
  try {
    fetch_model(spec, hooks, [&](const Model& model) {
      is_seen = true;
      accept(model);
      throw BeforeWeights();
    });
  } catch (const BeforeWeights&) {
    if (!is_seen && spec.params.erase("lora") + spec.params.erase("vae") > 0) look_at_model(spec, check_wanted, accept);
  }
}

}  // namespace promptherd
