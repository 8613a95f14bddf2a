#include "worker/runners/http/server_process.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "common/wire/inference_server.hpp"
#include "worker/runners/process/named_engine.hpp"

namespace promptherd::worker {
namespace {

constexpr CallId own_question = -1;
constexpr Duration question_interval = 100ms;
constexpr std::size_t most_complaints = 3;

// The shell stays, and holds the streams open however the command redirects them.
wire::EngineSpec as_server(wire::EngineSpec spec, const fs::path& folder, const Share& share, int port) {
  spec.command =
      fmt::format("{{ {}\n}} </dev/null >&2; exit $?", replace_all(spec.command, "{port}", std::to_string(port)));
  return with_variables(std::move(spec), folder, share);
}

struct VersionRoute {
  std::string_view engine;
  std::string_view path;
  std::string_view key;
};

// Null if we know of none.
const VersionRoute* version_route_of(std::string_view engine) {
  static constexpr std::array<VersionRoute, 3> routes = {{{"vllm", "/version", "version"},
                                                          {"sglang", "/get_server_info", "version"},
                                                          {"llama.cpp", "/props", "build_info"}}};
  const auto* found = std::ranges::find(routes, engine, &VersionRoute::engine);
  return found == routes.end() ? nullptr : found;
}

// vLLM and SGLang tell only their logs what they make of the dtype "auto".
std::string dtype_in(std::string_view line) {
  if (contains(line, " dtype=torch.bfloat16")) return "bf16";
  if (contains(line, " dtype=torch.float16")) return "fp16";
  return contains(line, " dtype=torch.float32") ? "fp32" : "";
}

bool is_complaint(std::string_view line) {
  const std::string lower = lower_case(line);
  const auto signs = {"error: ", "exception: ", "out of memory", ": not found", "failed to "};
  return !contains(lower, "warn") && !contains(line, "INFO") && !contains(line, "raise ") &&
         std::ranges::any_of(signs, [&](const char* sign) { return contains(lower, sign); });
}

}  // namespace

ServerProcess::ServerProcess(const wire::EngineSpec& spec, RunnerContext& context)
    : context_(context),
      name_(spec.name),
      wanted_names_{text_or_empty(spec.config, "model"), text_or_empty(spec.config, "model_name")},
      folder_(make_engine_folder(spec, context.scratch.folder())),
      address_(folder_, wire::listens_on_socket(spec.name)),
      key_(random_hex(32)),
      connections_(address_, key_),
      process_(as_server(spec, folder_, context.share, address_.port()), context, {{wire::server_key_variable, key_}}),
      started_(context.now()) {
  process_.watch_log([this](std::string_view line) { read_log_line(line); });
}

std::vector<Arrival> ServerProcess::poll(Duration timeout, int wake) {
  ask_if_due();
  const Duration wait = connections_.has_news() ? 0ms : timeout;
  for (const std::string& line : process_.pump(wait, connections_.descriptor(wake))) process_.log(line);
  std::vector<Arrival> arrivals = connections_.receive();
  std::erase_if(arrivals, [this](const Arrival& arrival) {
    if (arrival.call == own_question) take_answer(arrival);
    return arrival.call == own_question;
  });
  return arrivals;
}

void ServerProcess::doubt() {
  if (!doubted_since_) doubted_since_ = context_.now();
  // An answer that is on its way may be older than the failure.
  if (std::exchange(is_asking_, false)) connections_.abort(own_question);
}

void ServerProcess::ask_if_due() {
  if (is_asking_ || (is_ready() && !doubted_since_) || context_.now() < next_question_) return;
  if (!is_found_) {
    next_question_ = context_.now() + question_interval;
    is_found_ = address_.find_listener(process_.ancestor());
    if (!is_found_) return;
  }
  is_asking_ = true;
  answer_.clear();
  std::string_view path = is_ready() ? "/health" : "/v1/models";
  if (!is_ready() && !model_.empty()) path = version_route_of(name_)->path;
  connections_.send(own_question, path);
}

void ServerProcess::take_answer(const Arrival& arrival) {
  answer_ += arrival.body;
  if (arrival.end == Arrival::End::not_yet) return;
  is_asking_ = false;
  // A server without /health says 404, and so lives too.
  const bool is_well =
      arrival.end == Arrival::End::whole && (is_ready() ? arrival.status < 500 : arrival.status == 200);
  next_question_ = context_.now() + (is_well ? 0ms : question_interval);
  if (is_ready()) {
    if (is_well) doubted_since_.reset();
    return;
  }
  if (!model_.empty()) {
    const std::string version = text_or_empty(try_parse_json(answer_), version_route_of(name_)->key);
    if (!version.empty()) facts_.software[name_] = shorten(version, 100);
    is_ready_ = true;
    return;
  }
  if (arrival.status == 401 || arrival.status == 403)
    refuse("it refuses our key. Have it take the one in ${}, or none.", wire::server_key_variable);
  is_found_ = is_well;  // While it loads, it may close its port and open it again.
  if (is_well) take_models();
}

void ServerProcess::take_models() {
  const Json listing = try_parse_json(answer_);
  const Json* models = find_member(listing, "data");
  const std::vector<std::string> names = names_of(models != nullptr ? *models : Json::array(),
                                                  [](const Json& model) { return text_or_empty(model, "id"); });
  const auto named = std::ranges::find_first_of(names, wanted_names_);
  if (!names.empty()) model_ = named != names.end() ? *named : names.front();
  if (model_.empty()) model_ = wanted_names_.front();
  if (model_.empty()) refuse("its /v1/models lists no model.");
  is_ready_ = version_route_of(name_) == nullptr;
  log::info("{}the server is ready after {}", context_.label, format_duration(context_.now() - started_));
  if (address_.is_public()) log::warn("{}it listens on every address of this host. Give it 127.0.0.1", context_.label);
}

void ServerProcess::read_log_line(std::string_view line) {
  if (!is_ready() && facts_.dtype.empty() && name_ != wire::any_server) facts_.dtype = dtype_in(line);
  if (!is_ready() && complaints_.size() < most_complaints && is_complaint(line))
    complaints_.push_back(shorten(trim(line), 600));
}

std::string ServerProcess::complaints() const { return is_ready() ? "" : join(complaints_, "\n"); }

}  // namespace promptherd::worker
