#include "server/cli/campaigns/reading_options.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/params.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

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

}  // namespace

std::vector<OptionSpec> reading_options() {
  return {
      {"dry-run", "", "Show how the prompts are read, their number and the first few, and submit nothing"},
      {"limit", "N", "Take only the first N prompts"},
      {"column", "NAME", "The column with the prompts (default: prompt, text, question, caption or instruction)"},
      {"template", "TEXT", "Make each prompt from its row, as in 'Translate: {english}'"},
      {"recipe", "FILE", "In place of FILE: a template and its word lists, in TOML or JSON"},
      {"sample", "N", "Take N prompts at random; --seed chooses which"},
      {"repeat", "N", "Run each prompt N times, with different seeds"},
      {"sweep", "KEY=A,B", "Run each prompt with each value of a parameter; repeat it for a grid", true},
      {"keep", "COLUMN", "Keep a column in meta, though it is named like id, seed or a parameter", true},
      {"sheet", "NAME", "The sheet of a spreadsheet (default: the first that has prompts)"},
      {.name = "input-format",
       .value = "FORMAT",
       .help = "text, csv, tsv, json, jsonl or xlsx (default: by the file's ending)",
       .choices = {"text", "csv", "tsv", "json", "jsonl", "xlsx"}},
      {"encoding", "NAME", "Such as cp1252 or gbk (default: UTF-8, or what a byte order mark says)"},
      {"delimiter", "CHAR", "Between cells (default: comma, semicolon, tab or |)"},
      {"quoting", "STYLE", "csv, or none if quotes are plain text (default: csv; found out for TSV)"},
      {"header-line", "N", "Where the header is (default: the first line that names the column)"},
  };
}

const std::vector<std::string>& reading_keys() {
  static const std::vector<std::string> keys = {"limit", "column", "template", "sample",    "repeat",  "sweep",
                                                "keep",  "sheet",  "encoding", "delimiter", "quoting", "header_line"};
  return keys;
}

Json reading_from(const Arguments& arguments) {
  Json body = Json::object();
  for (const std::string& key : reading_keys()) {
    const std::string option = replace_all(key, "_", "-");
    if (!arguments.has(option)) continue;
    const std::vector<std::string> values = arguments.values(option);
    if (!std::ranges::all_of(values, is_utf8)) refuse("the value of --{} is not UTF-8. Convert it.", option);
    if (key == "limit" || key == "sample" || key == "repeat" || key == "header_line") {
      body[key] = arguments.integer(option, 1, INT32_MAX).value_or(1);
    } else if (key == "sweep") {
      body[key] = sweep_from(values);
    } else {
      body[key] = key == "keep" ? Json(values) : Json(values.front());
    }
  }
  return body;
}

PromptFile prompt_file_from(const Arguments& arguments) {
  const std::string format = arguments.value("input-format");
  if (!arguments.has("recipe")) return {arguments.operand, format};
  if (!arguments.operand.empty() || !format.empty()) {
    refuse("--recipe stands in place of a file of prompts. Leave out {}.",
           format.empty() ? arguments.operand : "--input-format");
  }
  return {arguments.value("recipe"), "recipe"};
}

Json param_value(const std::string& name, const std::string& text) {
  Json parsed = try_parse_json(text);
  const ParamSpec* spec = find_param(name, EngineKind::command);
  const bool is_text =
      spec != nullptr && (spec->type == ParamType::text || (spec->type == ParamType::texts && !parsed.is_array()));
  if (is_text) return text;
  // People write .5 and 1., which JSON does not allow.
  if (spec != nullptr && text.ends_with('.')) parsed = try_parse_json(text + "0");
  if (spec != nullptr && text.starts_with('.')) parsed = try_parse_json("0" + text);
  return parsed.is_discarded() ? Json(text) : parsed;
}

}  // namespace promptherd::cli
