#include "cli/campaigns/config_file.hpp"

#include "cli/campaigns/flags.hpp"
#include "cli/link/api.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/toml.hpp"
#include "common/wire/data_files.hpp"

namespace promptherd::cli {
namespace {

std::string option_for(const std::string& key, const std::vector<OptionSpec>& options) {
  std::string name = flag_of(key);
  if (name == "file") name = "prompts";
  std::vector<std::string> known = names_of(options, &OptionSpec::name);
  std::erase(known, "config");
  known.insert(known.end(), {"prompts", "cwd"});
  if (!is_listed(name, known))
    refuse("there is no option '{}'. {} Parameters go under [params].", shorten(key, 60), suggest(name, known));
  return name;
}

// As `--set` reads it back.
std::string setting_of(const std::string& name, const Json& value) {
  const std::string plain = value.is_string() ? name + '=' + value.get<std::string>() : "";
  return !plain.empty() && params_from({plain}).front() == value ? plain : name + '=' + dump_json(value);
}

std::vector<std::string> values_in(const std::string& key, const Json& value, const OptionSpec& option) {
  std::vector<std::string> values;
  if (option.value.empty()) {
    if (expect_boolean(value, fmt::format("'{}'", key))) values.emplace_back("true");
    return values;
  }
  if (value.is_object() && contains(option.value, "=")) {
    for (const auto& [name, setting] : value.items())
      values.push_back(option.name == "sweep" && setting.is_structured() ? name + '=' + dump_json(setting)
                                                                         : setting_of(name, setting));
    return values;
  }
  if (value.is_object() || (value.is_array() && !option.repeatable))
    refuse("'{}' takes one value, not {}.", key, describe_json(value));
  for (const Json& item : value) {
    values.push_back(item.is_string() ? item.get<std::string>() : dump_json(item));
    expect_filled(values.back(), fmt::format("'{}'", key));
    expect_choice(values.back(), fmt::format("'{}'", key), option.choices);
  }
  return values;
}

// A name that is no path there may be one of the Hub.
std::string resolved(const std::string& name, const fs::path& folder, bool may_be_of_hub) {
  if (name.starts_with("~/")) return fs::path(variable("HOME").value_or("~")) / name.substr(2);
  std::error_code missing;
  if (name == "-" || name.starts_with(hub_url_start) ||
      (may_be_of_hub && !name.starts_with('.') && !fs::exists(folder / name, missing)))
    return name;
  return tidy_path(folder / name);
}

void resolve_paths(std::map<std::string, std::vector<std::string>>& options, const fs::path& folder) {
  for (auto& [name, values] : options) {
    const bool is_path =
        is_listed(name, std::array{"prompts", "recipe", "out", "template-file", "json-schema", "input", "cwd"});
    for (std::string& value : values) {
      if (is_path || name == "model") value = resolved(value, folder, !is_path);
      if (name == "notify-url" && value.starts_with('@')) value = '@' + resolved(value.substr(1), folder, false);
      if (name == "set" && (value.starts_with("lora=") || value.starts_with("vae=")))
        value = value.substr(0, value.find('=') + 1) + resolved(value.substr(value.find('=') + 1), folder, true);
    }
  }
}

std::map<std::string, std::vector<std::string>> read_config(const fs::path& path,
                                                            const std::vector<OptionSpec>& options) try {
  std::map<std::string, std::vector<std::string>> found;
  for (const Json document = parse_toml(read_file(path)); const auto& [key, value] : document.items()) {
    // One file serves both commands, and `submit` has no folder of results.
    if (is_listed(flag_of(key), std::array{"out", "update", "keep-results", "format"}) &&
        std::ranges::count(options, "out", &OptionSpec::name) == 0)
      continue;
    const std::string name = option_for(key, options);
    const auto option = std::ranges::find(options, name, &OptionSpec::name);
    const std::vector<std::string> values =
        values_in(key, value, option == options.end() ? OptionSpec{name, "PATH", "", name == "prompts"} : *option);
    if (found.contains(name) && name != "set") refuse("'{}' is given twice, under different names. Keep one.", key);
    if (!values.empty()) found[name].insert(found[name].end(), values.begin(), values.end());
  }
  resolve_paths(found, fs::absolute(path).parent_path());
  return found;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::bad_input) throw;
  error.rethrow(path.string() + ": ");
}

std::string toml_value(const Json& value) {
  if (value.is_array()) return fmt::format("[{}]", join(names_of(value, toml_value), ", "));
  return value.is_string() ? toml_string(value) : dump_json(value);
}

// TOML has no null, and does not keep the order of a table's keys.
bool suits_toml(const Json& value) {
  return value.is_array() ? std::ranges::all_of(value, suits_toml) : !value.is_null() && !value.is_object();
}

std::string params_in_toml(const Json& params) {
  Json others = Json::array();
  std::string table;
  for (const auto& [name, value] : params.items()) {
    if (!suits_toml(value)) {
      others.push_back(name + '=' + dump_json(value));
      continue;
    }
    const bool is_bare = std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    table += fmt::format("{} = {}\n", is_bare ? name : toml_string(name), toml_value(value));
  }
  return (others.empty() ? "" : fmt::format("set = {}\n", toml_value(others))) +
         (table.empty() ? "" : "\n[params]\n" + table);
}

// What names the same prompts again, or null.
Json recorded_prompts(const Json& input, const std::function<std::string(const std::string&)>& place) {
  if (const Json* url = find_member(input, "url")) return *url;
  const fs::path path = text_of(input, "path");
  if (path.empty() || path.filename() == choice_listing_name) return nullptr;
  if (path.filename() == folder_listing_name) return place(path.parent_path());
  const Json* parts = find_member(input, "parts");
  if (parts == nullptr) return place(path);
  return names_of(*parts, [&](const Json& part) { return place(path.parent_path() / text_of(part, "name")); });
}

}  // namespace

Arguments with_config(Arguments given, const std::vector<OptionSpec>& options) {
  refuse_backslash_n(given);
  if (!given.has("config")) return given;
  auto file = read_config(given.value("config"), options);
  const auto is_given = [&](const std::string& name) {
    return name == "prompts" ? !given.operand.empty() : given.has(name);
  };
  // Of each group, a flag puts all of the file's out of force.
  const std::vector<std::vector<std::string>> rival_options = {{"model", "command", "script"},
                                                               {"template", "template-file", "column"},
                                                               {"prompts", "recipe", "from"},
                                                               {"engine", "server", "command", "script"}};
  for (const std::vector<std::string>& rivals : rival_options) {
    if (std::ranges::any_of(rivals, is_given))
      std::erase_if(file, [&](const auto& entry) { return is_listed(entry.first, rivals); });
  }
  if (file.contains("command") || file.contains("script") || file.contains("server") || file.contains("engine-arg")) {
    file.try_emplace("cwd", std::vector{tidy_path(fs::absolute(given.value("config")).parent_path()).string()});
    resolve_paths(given.options, fs::current_path());
  } else {
    file.erase("cwd");
  }
  if (const auto prompts = file.extract("prompts")) {
    given.operand = prompts.mapped().front();
    given.further_operands.assign(prompts.mapped().begin() + 1, prompts.mapped().end());
  }

  for (auto& [name, values] : file) {
    const bool by_key = name == "set" || name == "sweep";
    if (given.has(name) && !by_key) continue;
    std::vector<std::string>& own = given.options[name];
    std::erase_if(values, [&](const std::string& value) {
      return std::ranges::any_of(
          own, [&](const std::string& other) { return other.starts_with(value.substr(0, value.find('=') + 1)); });
    });
    own.insert(own.begin(), values.begin(), values.end());
  }
  return given;
}

std::string config_of(const Json& manifest, const fs::path& folder) {
  const auto place = [&](const std::string& path) {
    const std::string relative = folder.empty() ? "" : fs::path(path).lexically_relative(folder).string();
    if (relative.empty()) return path;
    return relative.starts_with('.') ? relative : "./" + relative;
  };
  const Json& input = manifest.at("input");
  std::string text =
      fmt::format("# Repeats campaign {}: promptherd run --config FILE --out DIR\n", text_of(manifest, "campaign"));
  const bool is_chained = !input.is_null() && input.at("options").contains("from");
  if (!input.is_null() && !is_chained)
    text += fmt::format("# Its prompts, {}, had the SHA-256 {}.\n", toml_string(input.at("name")),
                        text_of(input, "sha256"));
  if (input.contains("appended")) text += "# The prompts that were appended to it are not here.\n";
  if (!manifest.at("updated").is_null())
    text += "# It was an update. A prompt that had moved kept its seed there, and gets another here.\n";

  Json keys = input.is_null() ? Json::object() : input.at("options");
  const bool is_recipe = text_of(keys, "input_format") == "recipe";
  if (is_recipe) keys.erase("input_format");
  const Json prompts = recorded_prompts(input, place);
  if (!prompts.is_null()) text += fmt::format("{} = {}\n", is_recipe ? "recipe" : "prompts", toml_value(prompts));
  if (prompts.is_null() && !is_chained) text += "# Their path is not on record, so name them in the command.\n";
  if (fs::path(text_of(input, "path")).filename() == folder_listing_name) keys.erase("input_format");
  if (const Json sweep = keys.value("sweep", Json()); !sweep.is_null())
    keys["sweep"] =
        names_of(sweep.items(), [](const auto& swept) { return swept.key() + '=' + dump_json(swept.value()); });

  keys.update(manifest.at("settings"));
  const std::string model = text_of(manifest, "model");
  if (const std::string revision = text_of(manifest, "revision"); !model.empty())
    keys["model"] =
        revision.empty() ? place(text_of(manifest, "model_folder")) : model.substr(0, model.find('@')) + '@' + revision;
  if (keys.contains("cwd")) keys["cwd"] = place(keys.at("cwd"));
  if (keys.contains("inputs")) keys["inputs"] = names_of(keys.at("inputs"), place);

  Json params = keys.value("params", Json::object());
  keys.erase("params");
  for (const char* fixed : {"dtype", "date"}) {
    if (const Json* value = find_member(manifest.at("params"), fixed)) params[fixed] = *value;
  }
  for (const auto& [key, value] : keys.items()) text += fmt::format("{} = {}\n", key, toml_value(value));
  return text + params_in_toml(params);
}

}  // namespace promptherd::cli
