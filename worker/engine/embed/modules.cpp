#include "worker/engine/embed/modules.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "worker/engine/runtime/settings.hpp"

namespace promptherd {
namespace {

struct PoolingName {
  PoolingMode mode;
  std::string name;
  std::string old_flag;
};

// In the order in which the old flags' vectors are joined.
const std::vector<PoolingName>& pooling_names() {
  static const std::vector<PoolingName> names = {
      {PoolingMode::cls, "cls", "pooling_mode_cls_token"},
      {PoolingMode::max, "max", "pooling_mode_max_tokens"},
      {PoolingMode::mean, "mean", "pooling_mode_mean_tokens"},
      {PoolingMode::mean_sqrt_len_tokens, "mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
      {PoolingMode::weighted_mean, "weightedmean", "pooling_mode_weightedmean_tokens"},
      {PoolingMode::last_token, "lasttoken", "pooling_mode_lasttoken"}};
  return names;
}

// A setting of a later release may change the vectors.
void expect_only(const Settings& settings, const std::vector<std::string>& known) {
  for (const auto& [key, value] : settings.json().items()) {
    if (!is_listed(key, known)) settings.expect_off(key, Json::object());
  }
}

// Every module's file is a config.json, so messages name the folder too.
Settings module_settings(const fs::path& model, const std::string& folder) {
  const fs::path file = fs::path(folder) / "config.json";
  if (!fs::exists(model / file))
    refuse("there is no {}, which modules.json needs. Copy the model with all its folders.", file.string());
  return {read_json_file(model / file), file};
}

void expect_sentence_level(const Settings& settings) {
  for (const char* key : {"module_input_name", "module_output_name"}) settings.expect_off(key, "sentence_embedding");
}

void read_prompts(const Settings& settings, SentenceModules& modules) {
  const Settings prompts = settings.child("prompts");
  for (const auto& [name, text] : prompts.json().items()) modules.prompts[name] = prompts.text(name, "");
  modules.default_prompt_name = settings.text("default_prompt_name", "");
  if (!modules.default_prompt_name.empty() && !modules.prompts.contains(modules.default_prompt_name))
    refuse("{} names none of its 'prompts'. Correct it.", settings.describe("default_prompt_name"));
}

void read_transformer(const fs::path& folder, SentenceModules& modules) {
  const Settings settings = Settings::read_if_present(folder / "sentence_bert_config.json");
  expect_only(settings, {"max_seq_length", "do_lower_case", "transformer_task", "module_output_name", "modality_config",
                         "unpad_inputs"});
  settings.expect_off("transformer_task", "feature-extraction");
  settings.expect_off("module_output_name", "token_embeddings");
  // With the modality "message", texts would go through a chat template.
  const Settings modalities = settings.child("modality_config");
  expect_only(modalities, {"text"});
  modalities.child("text").expect_off("method", "forward");
  modalities.child("text").expect_off("method_output_name", "last_hidden_state");
  if (settings.find("max_seq_length")) modules.max_tokens = settings.size("max_seq_length");
  modules.lowers_case = settings.flag("do_lower_case", false);
}

void read_pooling(const Settings& settings, SentenceModules& modules) {
  std::vector<std::string> known = names_of(pooling_names(), &PoolingName::old_flag);
  known.insert(known.end(), {"pooling_mode", "include_prompt", "embedding_dimension", "word_embedding_dimension"});
  expect_only(settings, known);
  modules.pools_prompt = settings.flag("include_prompt", true);
  modules.pooling.clear();
  if (const Json* given = settings.find("pooling_mode")) {
    for (const std::string& name : expect_strings(*given, settings.describe("pooling_mode"))) {
      settings.with_only("pooling_mode", name).choice("pooling_mode", names_of(pooling_names(), &PoolingName::name));
      modules.pooling.push_back(std::ranges::find(pooling_names(), name, &PoolingName::name)->mode);
    }
  } else {
    for (const PoolingName& each : pooling_names()) {
      if (settings.flag(each.old_flag, false)) modules.pooling.push_back(each.mode);
    }
  }
  if (modules.pooling.empty()) refuse("{} is missing. Add it, as in \"mean\".", settings.describe("pooling_mode"));
  modules.dimensions *= std::ssize(modules.pooling);
}

void read_dense(const fs::path& model, const std::string& folder, SentenceModules& modules) {
  const Settings settings = module_settings(model, folder);
  expect_only(settings, {"in_features", "out_features", "bias", "activation_function", "use_residual",
                         "module_input_name", "module_output_name"});
  expect_sentence_level(settings);
  if (settings.size("in_features") != modules.dimensions) {
    refuse("{} is {}, but the module before it gives {} numbers. Check that they belong together.",
           settings.describe("in_features"), settings.size("in_features"), modules.dimensions);
  }
  std::string activation = settings.text("activation_function", "torch.nn.Tanh");
  if (activation.starts_with("torch.nn.")) activation.erase(0, activation.rfind('.') + 1);
  settings.with_only("activation_function", activation)
      .choice("activation_function", {"Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid"});
  const DenseModule dense{.folder = model / folder,
                          .in = modules.dimensions,
                          .out = settings.size("out_features"),
                          .has_bias = settings.flag("bias", true),
                          .has_residual = settings.flag("use_residual", false),
                          .normalizes_input = std::exchange(modules.normalizes, false),
                          .activation = activation};
  modules.dense.push_back(dense);
  modules.dimensions = dense.out;
}

// The library has moved its classes between releases, so only the last name counts.
std::string kind_of_module(const Settings& module) {
  const std::string type = module.text("type");
  std::string kind = type.substr(type.rfind('.') + 1);
  if (!type.starts_with("sentence_transformers.") ||
      !is_listed(kind, std::array{"Transformer", "Pooling", "Dense", "Normalize", "Dropout"})) {
    refuse(
        "modules.json has the module {}, which the built-in engine does not implement. It has Transformer, Pooling, "
        "Dense, Normalize and Dropout; anything else needs --command.",
        shorten(type, 200));
  }
  return kind;
}

std::string folder_of_module(const Settings& module) {
  std::string folder = module.text("path");
  if (!parse_integer(folder.substr(0, folder.find('_'))) || contains(folder, "/")) {
    refuse("modules.json has the path '{}', which is no numbered folder such as 1_Pooling. Rename it.",
           shorten(folder, 100));
  }
  return folder;
}

void read_module_list(const fs::path& folder, SentenceModules& modules) {
  const std::vector<Settings> list =
      Settings(Json::object({{"modules", read_json_file(folder / "modules.json")}}), "modules.json")
          .children("modules");
  const std::vector<std::string> kinds = names_of(list, kind_of_module);
  if (kinds.size() < 2 || kinds[0] != "Transformer" || kinds[1] != "Pooling" || !list[0].text("path", "").empty() ||
      std::ranges::count(kinds, kinds[0]) + std::ranges::count(kinds, kinds[1]) > 2) {
    refuse(
        "modules.json has {}, and the built-in engine needs one Transformer in the model's own folder, and then one "
        "Pooling. Use another model, or --command.",
        kinds.empty() ? "no module" : shorten(join(kinds, ", "), 200));
  }
  read_transformer(folder, modules);
  read_pooling(module_settings(folder, folder_of_module(list[1])), modules);
  for (std::size_t place = 2; place < list.size(); ++place) {
    const std::string own = folder_of_module(list[place]);
    if (kinds[place] == "Dense") read_dense(folder, own, modules);
    if (kinds[place] != "Normalize") continue;
    if (fs::exists(folder / own / "config.json")) expect_sentence_level(module_settings(folder, own));
    modules.normalizes = true;
  }
}

}  // namespace

SentenceModules read_sentence_modules(const fs::path& folder, std::int64_t width) {
  SentenceModules modules{.dimensions = width};
  if (!fs::exists(folder / "modules.json")) return modules;
  const Settings settings = Settings::read_if_present(folder / "config_sentence_transformers.json");
  settings.choice("model_type", {"SentenceTransformer"}, "");
  read_prompts(settings, modules);
  read_module_list(folder, modules);
  modules.dimensions = std::min(modules.dimensions, settings.size("truncate_dim", modules.dimensions));
  return modules;
}

}  // namespace promptherd
