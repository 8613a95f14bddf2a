#include "cli/results/fingerprint.hpp"

#include <set>

#include "cli/link/api.hpp"
#include "common/base/text.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {
namespace {

// A folder is the same model by whichever path it is reached.
std::string model_identity(const Json& submission) {
  const std::string model = text_of(submission, "model");
  std::error_code error;
  const fs::path folder = fs::canonical(fs::path(text_of(submission, "cwd")) / model, error);
  return error || !fs::is_directory(folder, error) ? model : folder.string();
}

void compare(const Json& then, const Json& now, const std::string& key, const std::string& what,
             std::vector<std::string>& found) {
  // The unordered type ignores the order of keys.
  const auto plain = [](const Json* value) { return value == nullptr ? nlohmann::json() : nlohmann::json(*value); };
  const auto shown = [](const Json* value) { return value == nullptr ? "none" : describe_json(*value); };
  const Json* before = find_member(then, key);
  const Json* after = find_member(now, key);
  if (plain(before) != plain(after))
    found.push_back(fmt::format("{} ({} then, {} now)", what, shown(before), shown(after)));
}

}  // namespace

Json fingerprint_of(const Json& submission, const std::string& prompts_hash, const std::string& format) {
  Json fingerprint = {{"prompts", prompts_hash}, {"input_format", format}};
  for (const Field& field : all_fields()) {
    const Json* value = field.decides_results ? find_member(submission, field.key) : nullptr;
    // The order of a sweep's keys is the order of its prompts.
    if (value != nullptr) fingerprint[field.key] = field.key == "sweep" ? Json(dump_json(*value)) : *value;
  }
  if (submission.contains("model")) fingerprint["model"] = model_identity(submission);
  fingerprint["params"] = submission.value("params", Json::object());
  fingerprint["seed"] = submission.value("seed", Json(0));
  return fingerprint;
}

std::vector<std::string> differences(const Json& then, const Json& now) {
  std::vector<std::string> found;
  if (text_of(then, "prompts") != text_of(now, "prompts")) found.emplace_back("the prompts");
  for (const Field& field : campaign_fields()) {
    if (field.key != "params") compare(then, now, field.key, "the " + field.key, found);
  }
  for (const Field& field : reading_fields()) {
    if (field.decides_results) compare(then, now, field.key, "--" + flag_of(field.key), found);
  }
  compare(then, now, "input_format", "--input-format", found);

  const Json params_then = then.value("params", Json::object());
  const Json params_now = now.value("params", Json::object());
  std::set<std::string> names;
  for (const auto& param : params_then.items()) names.insert(param.key());
  for (const auto& param : params_now.items()) names.insert(param.key());
  for (const std::string& name : names) compare(params_then, params_now, name, "the parameter " + name, found);
  return found;
}

}  // namespace promptherd::cli
