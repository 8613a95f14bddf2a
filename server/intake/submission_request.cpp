#include "server/intake/submission_request.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/config/units.hpp"
#include "server/intake/prompt_object.hpp"
#include "server/intake/uploads.hpp"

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

void read_engine(const Json& body, CampaignSpec& spec) {
  spec.model = text_in(body, "model");
  spec.command = text_in(body, "command");
  if (spec.model.empty() == spec.command.empty()) {
    refuse("give either a model (--model) or the command of your own engine (--command){}.",
           spec.model.empty() ? "" : ", not both");
  }
  spec.folder = read_cwd(body);
  spec.name = text_in(body, "name");
  if (spec.name.size() > 200) refuse("the name is longer than 200 bytes. Shorten it.");
  if (spec.name.empty())
    spec.name = shorten(spec.model.empty() ? spec.command : split("x/" + spec.model, '/').back(), 60);
}

void read_limits(const Json& body, CampaignSpec& spec) {
  using namespace std::chrono_literals;
  if (const Json* value = find_member(body, "chunk_size"))
    spec.chunk_size = expect_integer(*value, "chunk_size", 1, 100'000);
  if (const Json* value = find_member(body, "seed")) {
    spec.seed = static_cast<std::uint32_t>(expect_integer(*value, "seed", 0, UINT32_MAX));
  }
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
  static const std::vector<std::string> keys = {
      "name", "model",        "command",        "cwd",          "params",  "pool",  "chunk_size",
      "seed", "max_attempts", "prompt_timeout", "load_timeout", "prompts", "upload"};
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
  spec.pools = read_pools(body, config);
  if (spec.pools.empty()) spec.pools = {config.choose_default_pool()};
  return spec;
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

GivenPrompts::GivenPrompts(Json& body, const fs::path& uploads_folder) {
  const std::string upload = text_in(body, "upload");
  if (upload.empty() == (find_member(body, "prompts") == nullptr)) refuse("give either 'prompts' or 'upload'.");
  if (!upload.empty()) {
    file_ = find_upload(uploads_folder, upload);
    return;
  }
  list_ = std::move(body["prompts"]);
  if (!list_.is_array()) refuse("'prompts' must be a list, not {}.", describe_json(list_));
  if (list_.empty()) refuse("'prompts' is empty. Give at least one.");
}

PromptBatch GivenPrompts::check(EngineKind kind, const std::vector<std::string>& pools, const Config& config) const {
  PromptBatch batch{.read = [this, kind](const PromptSink& sink) { read(kind, sink); }, .workers = 0};
  batch.read([&](const NewPrompt&) { ++batch.count; });
  for (const std::string& name : pools) {
    const auto pool = config.pools.find(name);
    batch.workers += pool == config.pools.end() ? 1 : pool->second.max_jobs * pool->second.workers_per_job();
  }
  return batch;
}

void GivenPrompts::read(EngineKind kind, const PromptSink& sink) const {
  if (file_) {
    read_prompt_file(*file_, kind, sink);
    return;
  }
  std::size_t index = 0;
  try {
    for (; index < list_.size(); ++index) sink(read_prompt(list_[index], kind, OtherKeys::refuse));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    refuse("prompts[{}]: {}", index, error.what());
  }
}

}  // namespace promptherd
