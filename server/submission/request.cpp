#include "server/submission/request.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/submission/command_words.hpp"

namespace promptherd {
namespace {

// They travel in an environment variable, which Linux limits to 128 KiB.
constexpr std::size_t max_params_bytes = 100'000;

// The files that a command names count too.
std::vector<std::string> find_inputs(const CampaignSpec& spec) {
  if (!spec.model.empty() && !spec.inputs.empty())
    refuse_field("inputs", "<<@inputs>> is for a command or a script; a model needs none. Leave it out.");
  std::vector<std::string> inputs = files_named_in(spec.shell_command(), spec.cwd);
  for (const std::string& name : spec.inputs) {
    const fs::path path = tidy_path(fs::path(spec.cwd) / name);
    std::error_code error;
    if (name.empty() || !fs::exists(path, error))
      refuse_field("inputs", "there is no input {}. Check the spelling.", path.string());
    inputs.push_back(path);
  }
  return inputs;
}

void check_outputs(const std::string& outputs, bool has_script) {
  if (outputs.empty() == has_script) {
    refuse(
        "<<@script>> goes together with the name of the file that it leaves for each prompt, as in "
        "<<@outputs image_{{job_id}}_{{n}}.png>>.");
  }
  if (!has_script) return;
  const std::string rest = replace_all(replace_all(outputs, "{job_id}", "1"), "{n}", "1");
  if (contains(rest, "{")) refuse("<<@outputs>> knows only {{job_id}} and {{n}}, and is '{}'.", shorten(outputs, 200));
  if (!contains(outputs, "{n}"))
    refuse("<<@outputs>> needs {{n}}, the prompt's place in $INPUT_PROMPT, to tell the files apart.");
  if (rest.starts_with('/') || contains("/" + rest + "/", "/../")) {
    refuse("<<@outputs>> must lie in the folder where the script runs. Make it a relative name.");
  }
}

}  // namespace

Json parse_fields(const std::string& body, const std::vector<Field>& fields) {
  Json parsed = body.empty() ? Json::object() : parse_json(body, "the request");
  check_fields(parsed, fields);
  return parsed;
}

CampaignSpec read_spec(const Json& body, const Config& config) {
  CampaignSpec spec = CampaignSpec::from(body);
  const auto given =
      std::ranges::count(std::array{spec.model.empty(), spec.command.empty(), spec.script.empty()}, false);
  if (given != 1) {
    refuse(
        "give either a model (<<@model>>), the command of your own engine (<<@command>>) or a batch script "
        "(<<@script>>){}.",
        given == 0 ? "" : ", not both");
  }
  checking_field("outputs", [&] { check_outputs(spec.outputs, !spec.script.empty()); });
  if (spec.name.size() > 200) refuse_field("name", "the name is longer than 200 bytes. Shorten it.");
  if (spec.name.empty())
    spec.name = shorten(spec.model.empty() ? spec.shell_command() : split("x/" + spec.model, '/').back(), 60);
  spec.cwd = read_cwd(body);
  if (!spec.script.empty()) spec.script = with_absolute_files(spec.script, spec.cwd);
  spec.inputs = find_inputs(spec);
  spec.effective_params = expect_object(spec.params, mention("params"));
  if (dump_json(spec.params).size() > max_params_bytes) {
    refuse("the parameters are larger than {}. Give long ones with each prompt.", format_bytes(max_params_bytes));
  }
  if (!spec.model.empty() && spec.params.contains("messages"))
    refuse("'messages' belong to a prompt, not to the campaign. Give them with each prompt.");
  spec.pools = read_pools(body, config);
  if (spec.pools.empty()) spec.pools = {config.choose_default_pool()};
  return spec;
}

std::vector<std::string> read_pools(const Json& body, const Config& config) {
  const Json* given = find_member(body, "pool");
  std::vector<std::string> pools;
  for (const std::string& name :
       given == nullptr ? std::vector<std::string>() : expect_strings(*given, mention("pool"))) {
    checking_field("pool", [&] { config.pool(name); });
    if (!is_listed(name, pools)) pools.push_back(name);
  }
  return pools;
}

fs::path read_cwd(const Json& body) {
  const Json* given = find_member(body, "cwd");
  fs::path cwd = given == nullptr ? "" : expect_string(*given, mention("cwd"));
  if (given == nullptr) return fs::current_path();
  std::error_code error;
  if (cwd.native().find('\0') != std::string::npos || !cwd.is_absolute() || !fs::is_directory(cwd, error)) {
    refuse_field("cwd", "<<@cwd>> must be the absolute path of a folder on the server's host, and {} is not.",
                 cwd.string());
  }
  return cwd;
}

std::int64_t count_workers(const std::vector<std::string>& pools, const Config& config) {
  std::int64_t workers = 0;
  for (const std::string& name : pools) {
    const auto pool = config.pools.find(name);
    workers += pool == config.pools.end() ? 1 : pool->second.max_jobs * pool->second.workers_per_job();
  }
  return workers;
}

}  // namespace promptherd
