#include "server/intake/submission_request.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/config/units.hpp"
#include "server/intake/command_words.hpp"
#include "server/intake/given_prompts.hpp"

namespace promptherd {
namespace {

// They travel in an environment variable, which Linux limits to 128 KiB.
constexpr std::size_t max_params_bytes = 100'000;

// Empty if it is absent.
std::string text_in(const Json& body, std::string_view key) {
  const Json* value = find_member(body, key);
  if (value == nullptr) return "";
  std::string text = expect_string(*value, fmt::format("'{}'", key));
  if (trim(text).empty()) refuse("'{}' is empty. Give it a value, or leave it out.", key);
  if (text.find('\0') != std::string::npos) refuse("'{}' holds a zero byte. Remove it.", key);
  return text;
}

void read_inputs(const Json& body, CampaignSpec& spec) {
  spec.inputs = files_named_in(spec.command, spec.folder);
  const Json* given = find_member(body, "inputs");
  if (given == nullptr) return;
  if (spec.command.empty())
    refuse("'inputs' (--input) is for a command or a script; a model needs none. Leave it out.");
  for (const std::string& name : expect_strings(*given, "'inputs'")) {
    if (name.find('\0') != std::string::npos) refuse("'inputs' holds a zero byte. Remove it.");
    const fs::path path = tidy_path(fs::path(spec.folder) / name);
    std::error_code error;
    if (name.empty() || !fs::exists(path, error)) refuse("there is no input {}. Check the spelling.", path.string());
    spec.inputs.push_back(path);
  }
}

void check_outputs(const std::string& outputs, bool has_script) {
  if (outputs.empty() == has_script) {
    refuse(
        "a script (--script) and the name of the file that it leaves for each prompt (--outputs) go together, as in "
        "--outputs 'image_{{job_id}}_{{n}}.png'.");
  }
  if (!has_script) return;
  const std::string rest = replace_all(replace_all(outputs, "{job_id}", "1"), "{n}", "1");
  if (contains(rest, "{")) refuse("'outputs' knows only {{job_id}} and {{n}}, and is '{}'.", shorten(outputs, 200));
  if (!contains(outputs, "{n}"))
    refuse("'outputs' needs {{n}}, the prompt's place in $INPUT_PROMPT, to tell the files apart.");
  if (rest.starts_with('/') || contains("/" + rest + "/", "/../")) {
    refuse("'outputs' must lie in the folder where the script runs. Make it a relative name.");
  }
}

void read_engine(const Json& body, CampaignSpec& spec) {
  spec.model = text_in(body, "model");
  spec.command = text_in(body, "command");
  const std::string script = text_in(body, "script");
  const auto given = std::ranges::count(std::array{spec.model.empty(), spec.command.empty(), script.empty()}, false);
  if (given != 1) {
    refuse("give either a model (--model), the command of your own engine (--command) or a batch script (--script){}.",
           given == 0 ? "" : ", not both");
  }
  spec.outputs = text_in(body, "outputs");
  check_outputs(spec.outputs, !script.empty());
  spec.folder = read_cwd(body);
  if (!script.empty()) spec.command = with_absolute_files(script, spec.folder);
  read_inputs(body, spec);
  spec.name = text_in(body, "name");
  if (spec.name.size() > 200) refuse("the name is longer than 200 bytes. Shorten it.");
  if (spec.name.empty())
    spec.name = shorten(spec.model.empty() ? text_in(body, script.empty() ? "command" : "script")
                                           : split("x/" + spec.model, '/').back(),
                        60);
}

void read_limits(const Json& body, CampaignSpec& spec) {
  using namespace std::chrono_literals;
  if (const Json* value = find_member(body, "chunk_size"))
    spec.chunk_size = expect_integer(*value, "chunk_size", 1, 100'000);
  spec.seed = read_seed(body);
  if (const Json* value = find_member(body, "max_attempts")) {
    spec.max_attempts = static_cast<int>(expect_integer(*value, "max_attempts", 1, 1000));
  }
  if (const Json* value = find_member(body, "prompt_timeout"))
    spec.prompt_timeout = expect_duration(*value, "prompt_timeout", 100ms);
  if (const Json* value = find_member(body, "load_timeout"))
    spec.load_timeout = expect_duration(*value, "load_timeout", 100ms);
}

}  // namespace

const std::vector<std::string>& submission_keys() {
  static const std::vector<std::string> keys = [] {
    std::vector<std::string> all = {
        "name", "model",      "command", "script",       "outputs",        "inputs",       "cwd",    "params",
        "pool", "chunk_size", "seed",    "max_attempts", "prompt_timeout", "load_timeout", "notify", "paused"};
    all.insert(all.end(), GivenPrompts::keys().begin(), GivenPrompts::keys().end());
    return all;
  }();
  return keys;
}

CampaignSpec read_spec(const Json& body, const Config& config) {
  CampaignSpec spec;
  read_engine(body, spec);
  read_limits(body, spec);
  if (const Json* params = find_member(body, "params")) spec.params = expect_object(*params, "'params'");
  if (dump_json(spec.params).size() > max_params_bytes) {
    refuse("the parameters are larger than {}. Give long ones with each prompt.", format_bytes(max_params_bytes));
  }
  if (!spec.model.empty() && spec.params.contains("messages"))
    refuse("'messages' belong to a prompt, not to the campaign. Give them with each prompt.");
  spec.pools = read_pools(body, config);
  if (spec.pools.empty()) spec.pools = {config.choose_default_pool()};
  return spec;
}

std::uint32_t read_seed(const Json& body) {
  const Json* value = find_member(body, "seed");
  return value == nullptr ? 0 : static_cast<std::uint32_t>(expect_integer(*value, "seed", 0, UINT32_MAX));
}

std::vector<std::string> read_pools(const Json& body, const Config& config) {
  const Json* given = find_member(body, "pool");
  std::vector<std::string> pools;
  for (const std::string& name : given == nullptr ? std::vector<std::string>() : expect_strings(*given, "'pool'")) {
    if (std::ranges::find(pools, name) == pools.end()) pools.push_back(config.pool(name).name);
  }
  return pools;
}

fs::path read_cwd(const Json& body) {
  fs::path cwd = text_in(body, "cwd");
  if (cwd.empty()) return fs::current_path();
  std::error_code error;
  if (!cwd.is_absolute() || !fs::is_directory(cwd, error)) {
    refuse("'cwd' must be the absolute path of a folder on the server's host, and {} is not.", cwd.string());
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
