#include "cli/campaigns/flags.hpp"

#include <algorithm>

#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

Json param_value(const std::string& name, const std::string& text) {
  Json parsed = try_parse_json(text);
  const ParamSpec* spec = Declaration::of_own_engine().find(name);
  const bool is_text =
      spec != nullptr && (spec->type == ParamType::text || (spec->type == ParamType::texts && !parsed.is_array()));
  if (is_text) return text;
  // People write .5 and 1., which JSON does not allow.
  if (spec != nullptr && text.ends_with('.')) parsed = try_parse_json(text + "0");
  if (spec != nullptr && text.starts_with('.')) parsed = try_parse_json("0" + text);
  return parsed.is_discarded() ? Json(text) : parsed;
}

Json swept_values(const std::string& name, const std::string& text) {
  if (Json listed = try_parse_json(text); listed.is_structured()) return listed;
  Json values = Json::array();
  for (const std::string& value : split(text, ',')) values.push_back(param_value(name, std::string(trim(value))));
  return values;
}

Json sweep_from(const std::vector<std::string>& settings) {
  Json sweep = Json::object();
  for (const std::string& setting : settings) {
    const auto equals = setting.find('=');
    if (equals == 0 || equals >= setting.size() - 1) {
      refuse("--sweep takes KEY=VALUES, as in --sweep steps=4,8, not '{}'.", shorten(setting, 60));
    }
    const std::string name = setting.substr(0, equals);
    if (sweep.contains(name)) refuse("--sweep names '{0}' twice. List its values in one, as {0}=A,B.", name);
    sweep[name] = swept_values(name, setting.substr(equals + 1));
  }
  return sweep;
}

Json value_from(const Arguments& arguments, const Field& field) {
  if (field.type == FieldType::boolean) return true;
  std::vector<std::string> values = arguments.values(flag_of(field.key));
  if (!std::ranges::all_of(values, is_utf8)) refuse("the value of <<@{}>> is not UTF-8. Convert it.", field.key);
  if (field.key == "params") return params_from(values);
  if (field.key == "sweep") return sweep_from(values);
  if (field.key == "json_schema") return read_json_file(values.front());
  if (field.key == "choices" && values.size() == 1) return names_of(split(values.front(), ','), trim);
  if (field.key == "pool") return pools_from(arguments);
  if (field.type == FieldType::texts) return values;
  if (const auto whole = parse_integer(values.front()); whole && field.type == FieldType::integer) return *whole;
  const Json number = try_parse_json(values.front().starts_with('.') ? '0' + values.front() : values.front());
  return number.is_number() && (field.type == FieldType::duration || field.type == FieldType::number)
             ? number
             : Json(values.front());
}

// What an editor on Windows adds is no part of it.
std::string read_template(const fs::path& path) {
  std::string text = read_file(path);
  if (!is_utf8(text) || text.find('\0') != std::string::npos)
    refuse("{} is not UTF-8. Save it as UTF-8.", path.string());
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.empty()) refuse("{} is empty. Write the template there, with a {{column}} for each value.", path.string());
  return replace_all(text, "\r\n", "\n");
}

// JSON has escapes of its own, which are not in doubt.
bool has_backslash_n(const std::string& setting) {
  const std::size_t equals = setting.find('=');
  const std::string text = setting.substr(equals + 1);
  return contains(text, "\\n") && param_value(setting.substr(0, equals), text) == text;
}

}  // namespace

void refuse_backslash_n(const Arguments& arguments) {
  const auto refuse_in = [](std::string_view flag, std::string_view example, std::string_view otherwise) {
    refuse(
        "--{0} has \\n, which may mean a line break, or a backslash and an n. For a line break, write it as --{0} "
        "$'{1}'. {2}",
        flag, example, otherwise);
  };
  if (contains(arguments.value("template"), "\\n"))
    refuse_in("template", "{a}\\n{b}", "--template-file takes a template exactly as it stands.");
  constexpr std::string_view in_files = "Text in a file, with --config or --template-file, stays as it stands.";
  if (std::ranges::any_of(arguments.values("set"), has_backslash_n)) refuse_in("set", "stop=\\n", in_files);
  for (const std::string& setting : arguments.values("sweep")) {
    if (contains(setting, "\\n") && !try_parse_json(setting.substr(setting.find('=') + 1)).is_structured())
      refuse_in("sweep", "stop=\\n,.", in_files);
  }
}

std::vector<OptionSpec> options_for(const std::vector<Field>& fields) {
  std::vector<OptionSpec> options;
  for (const Field& field : fields) {
    const bool repeats = field.type == FieldType::texts || contains(field.placeholder, "=");
    if (field.has_flag())
      options.push_back({flag_of(field.key), field.placeholder, field.help + (repeats ? "; repeatable" : ""), repeats,
                         0, field.choices});
  }
  return options;
}

std::vector<OptionSpec> reading_options() {
  std::vector<OptionSpec> options = options_for(reading_fields());
  options.insert(
      options.begin(),
      {
          {"dry-run", "", "Check the options and show the first prompts, without downloading weights or submitting"},
          {"config", "FILE", "Read the options and FILE from a TOML file; flags override it"},
          {"template-file", "FILE", "Read --template from this file, verbatim"},
          {"recipe", "FILE", "Instead of a file of prompts: a template and its word lists, in TOML or JSON"},
          {.name = "input-format",
           .value = "FORMAT",
           .help = "text, csv, tsv, json, jsonl, xlsx, parquet or arrow (default: from the file's extension)",
           .choices = {"text", "csv", "tsv", "json", "jsonl", "xlsx", "parquet", "arrow"}},
      });
  return options;
}

Json fields_from(const Arguments& arguments, const std::vector<Field>& fields) {
  Json body = Json::object();
  for (const Field& field : fields) {
    if (field.has_flag() && arguments.has(flag_of(field.key))) body[field.key] = value_from(arguments, field);
  }
  if (arguments.has("template-file")) {
    if (body.contains("template")) refuse("--template and --template-file cannot be used together. Remove one.");
    body["template"] = read_template(arguments.value("template-file"));
  }
  Json checked = body;
  check_fields(checked, fields);
  return body;
}

PromptFile prompt_file_from(const Arguments& arguments) {
  const std::string format = arguments.value("input-format");
  if (arguments.has("from")) {
    if (!arguments.operand.empty() || arguments.has("recipe") || !format.empty())
      refuse("--from replaces the file of prompts. Leave out the file, --recipe and --input-format.");
    return PromptFile::none();
  }
  if (arguments.operand.empty() && !arguments.has("recipe"))
    refuse(
        "FILE is missing. Name a file of prompts{}.",
        arguments.has("config") ? fmt::format(", or put prompts = \"FILE\" into {}", arguments.value("config")) : "");
  if (!arguments.has("recipe")) {
    std::vector<std::string> operands = arguments.further_operands;
    operands.insert(operands.begin(), arguments.operand);
    PromptFile file(operands, format, arguments.has("attach"));
    if (file.lists_pictures() && !arguments.has("template") && !arguments.has("template-file"))
      refuse("pictures need a prompt to go with them. Pass it as in --template 'Describe this picture.'");
    if (file.lists_pictures() && arguments.has("attach") &&
        arguments.values("attach") != std::vector<std::string>{"file"})
      refuse("each of these pictures is attached to its own prompt. Leave out --attach.");
    return file;
  }
  if (!arguments.operand.empty() || !format.empty()) {
    refuse("--recipe replaces the file of prompts. Leave out {}.",
           format.empty() ? arguments.operand : "--input-format");
  }
  return {{arguments.value("recipe")}, "recipe"};
}

std::vector<std::string> pools_from(const Arguments& arguments) {
  std::vector<std::string> pools;
  for (const std::string& list : arguments.values("pool")) {
    for (const std::string& piece : split(list, ',')) {
      const std::string name(trim(piece));
      if (!name.empty() && !is_listed(name, pools)) pools.push_back(name);
    }
  }
  if (pools.empty() && arguments.has("pool")) refuse("--pool needs a value: --pool NAME.");
  return pools;
}

Json params_from(const std::vector<std::string>& settings) {
  Json params = Json::object();
  for (const std::string& setting : settings) {
    const auto equals = setting.find('=');
    if (equals == 0 || equals == std::string::npos) {
      refuse("--set takes KEY=VALUE, as in --set max_tokens=64, not '{}'.", shorten(setting, 60));
    }
    const std::string name = setting.substr(0, equals);
    params[name] = param_value(name, setting.substr(equals + 1));
  }
  return params;
}

void note_notices(const Json& reply) {
  for (const Json& parts : reply.value("notice_parts", Json::array()))
    note("Note: {}", join_parts(parts, word_as_flag));
}

}  // namespace promptherd::cli
