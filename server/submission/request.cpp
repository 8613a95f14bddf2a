#include "server/submission/request.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/submission/command_words.hpp"
#include "server/submission/engines/named_engine.hpp"

namespace promptherd {
namespace {

// They travel in an environment variable, which Linux limits to 128 KiB.
constexpr std::size_t max_params_bytes = 100'000;

std::vector<std::string> find_inputs(const CampaignSpec& spec) {
  if (!spec.model.empty() && spec.engine_name().empty() && !spec.inputs.empty())
    refuse_field("inputs", "<<@inputs>> is for a command or a script; a model needs none. Leave it out.");
  std::vector<std::string> inputs = files_named_by(spec);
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

// What the campaign's pools say, for a field that it leaves out.
template <class Value>
Value default_of_pools(const CampaignSpec& spec, const Config& config, Value Pool::* member, std::string_view field) {
  const Value& first = config.pool(spec.pools.front()).*member;
  for (const std::string& name : spec.pools) {
    if (config.pool(name).*member != first)
      refuse_field(field, "the pools '{}' and '{}' differ in their {}. Choose with <<@{}>>.", spec.pools.front(), name,
                   field, field);
  }
  return first;
}

void settle_engine_fields(CampaignSpec& spec, const Json& body, const Config& config) {
  const bool runs_model = !spec.model.empty() && spec.server.empty();
  if (!spec.engine.empty() && !runs_model)
    refuse_field("engine",
                 "<<@engine>> says what runs a <<@model>>, and <<@server>>, <<@command>> and <<@script>> stand in its "
                 "place. Keep one.");
  if (runs_model && spec.engine.empty()) spec.engine = default_of_pools(spec, config, &Pool::engine, "engine");
  const bool is_builtin = runs_model && spec.engine_name().empty();
  if (!is_builtin && find_member(body, "gpus_per_engine") == nullptr)
    spec.gpus_per_engine = default_of_pools(spec, config, &Pool::gpus_per_engine, "gpus_per_engine");
  if (!spec.server.empty() && !contains(spec.server, "{port}"))
    refuse_field(
        "server",
        "<<@server>> needs {{port}}, where it is to listen, as in 'my-server --host 127.0.0.1 --port {{port}}'.");
  if (spec.model.empty() && contains(spec.server, "{model}"))
    refuse_field("server", "<<@server>> has {{model}}, and nothing to put there. Add <<@model>>.");
  check_engine_fields(spec);
}

void add_short_params(CampaignSpec& spec, const Json& body) {
  expect_object(spec.params, mention("params"));
  for (const char* name : {"json_schema", "choices"}) {
    const Json* value = find_member(body, name);
    if (value == nullptr) continue;
    if (spec.params.contains(name))
      refuse_field(name, "<<@{}>> is given twice, by itself and in <<@params>>. Keep one.", name);
    spec.params[name] = *value;
  }
  if (const Json* schema = find_member(body, "json_schema"))
    checking_field("json_schema", [&] { expect_object(*schema, mention("json_schema")); });
}

}  // namespace

Json parse_fields(const std::string& body, const std::vector<Field>& fields) {
  Json parsed = body.empty() ? Json::object() : parse_json(body, "the request");
  check_fields(parsed, fields);
  return parsed;
}

CampaignSpec read_spec(const Json& body, const Config& config) {
  CampaignSpec spec = CampaignSpec::from(body);
  const bool has_model = !spec.model.empty() || !spec.server.empty();
  const auto given = std::ranges::count(std::array{has_model, !spec.command.empty(), !spec.script.empty()}, true);
  if (given != 1) {
    refuse(
        "give either a model (<<@model>>), the command of your own engine (<<@command>>) or a batch script "
        "(<<@script>>){}.",
        given == 0 ? "" : ", not both");
  }
  spec.pools = read_pools(body, config);
  if (spec.pools.empty()) spec.pools = {config.choose_default_pool()};
  settle_engine_fields(spec, body, config);
  add_short_params(spec, body);
  checking_field("outputs", [&] { check_outputs(spec.outputs, !spec.script.empty()); });
  if (spec.name.size() > 200) refuse_field("name", "the name is longer than 200 bytes. Shorten it.");
  if (spec.name.empty()) spec.name = default_name(spec);
  spec.cwd = read_cwd(body);
  if (!spec.script.empty()) spec.script = with_absolute_files(spec.script, spec.cwd);
  spec.inputs = find_inputs(spec);
  spec.effective_params = spec.params;
  if (dump_json(spec.params).size() > max_params_bytes) {
    refuse("the parameters are larger than {}. Give long ones with each prompt.", format_bytes(max_params_bytes));
  }
  if (has_model && spec.params.contains("messages"))
    refuse("'messages' belong to a prompt, not to the campaign. Give them with each prompt.");
  // An engine that declares its parameters refuses this one by itself, and a script gets no seed in any other way.
  if (!spec.command.empty() && find_member(spec.params, "seed") != nullptr) {
    refuse_field("seed",
                 "'seed' is not a parameter, and would not change the prompts' seeds. Give it with <<@seed>>, or "
                 "choose another name for a parameter of your engine's own.");
  }
  return spec;
}

std::string default_name(const CampaignSpec& spec) {
  return shorten(spec.model.empty() ? spec.shell_command() : split("x/" + spec.model, '/').back(), 60);
}

std::vector<std::string> files_named_by(const CampaignSpec& spec) {
  std::vector<std::string> files = files_named_in(spec.shell_command(), spec.cwd);
  std::ranges::copy(files_named_in(join(names_of(spec.engine_args, shell_quote), " "), spec.cwd),
                    std::back_inserter(files));
  return files;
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

std::int64_t count_workers(const CampaignSpec& spec, const Config& config) {
  std::int64_t workers = 0;
  for (const std::string& name : spec.pools) {
    const auto pool = config.pools.find(name);
    const Pool sized =
        pool == config.pools.end() ? Pool{.max_jobs = 1} : pool->second.for_engines_of(spec.gpus_per_engine);
    workers += std::int64_t{sized.max_jobs} * sized.workers_per_job();
  }
  return workers;
}

}  // namespace promptherd
