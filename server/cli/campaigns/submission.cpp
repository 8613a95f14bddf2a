#include "server/cli/campaigns/submission.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/cli/campaigns/hooks.hpp"
#include "server/cli/link/model_wait.hpp"
#include "server/cli/show/output.hpp"

namespace promptherd::cli {
namespace {

Json number_or_text(const std::string& text) {
  const Json parsed = try_parse_json(text);
  return parsed.is_number() ? parsed : Json(text);
}

}  // namespace

std::vector<OptionSpec> submission_options() {
  std::vector<OptionSpec> options = {
      {"model", "NAME", "A model on the Hugging Face Hub, or a folder"},
      {"command", "COMMAND", "Your own engine in place of a model, run by sh in this folder"},
      {"script", "COMMAND", "A batch script in place of a model, run once for each chunk"},
      {"outputs", "NAME", "The script's file for each prompt, as in 'image_{job_id}_{n}.png'"},
      {"input", "PATH", "A file or folder that the command or script reads; repeat it for several", true},
      {"pool", "NAME", "Where jobs run; repeat it or use commas for several", true},
      {"set", "KEY=VALUE", "A parameter such as max_tokens=64; repeat it for several", true},
      {"name", "NAME", "What to call the campaign (default: after the model or command)"},
      {"seed", "N", "A prompt's seed is this plus its index (default: 0)"},
      {"chunk-size", "N", "Prompts that are handed out together (default: 1 to 32)"},
      {"max-attempts", "N", "Tries for a prompt that fails (default: 3)"},
      {"prompt-timeout", "TIME", "The longest that a prompt may go without progress, as in 90s (default: 30m)"},
      {"load-timeout", "TIME", "The longest that an engine may take to get ready (default: 30m)"},
      {"notify-command", "COMMAND", "Run by sh in this folder when the campaign ends or blocks"},
      {"notify-url", "URL", "A webhook to call then; @FILE reads the address from a file"},
      {"notify-timeout", "TIME", "The longest that either may take (default: 1m)"},
  };
  std::ranges::move(reading_options(), std::back_inserter(options));
  return options;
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

std::vector<std::string> pools_from(const Arguments& arguments) {
  std::vector<std::string> pools;
  for (const std::string& list : arguments.values("pool")) {
    for (const std::string& piece : split(list, ',')) {
      const std::string name(trim(piece));
      if (!name.empty() && std::ranges::find(pools, name) == pools.end()) pools.push_back(name);
    }
  }
  if (pools.empty() && arguments.has("pool")) refuse("--pool needs a value: --pool NAME.");
  return pools;
}

Json submission_from(const Arguments& arguments) {
  std::vector<std::string> engines = {"model", "command", "script"};
  std::erase_if(engines, [&](const std::string& option) { return !arguments.has(option); });
  if (engines.size() > 1) refuse("--{} and --{} exclude each other. Keep one.", engines[0], engines[1]);
  // The lines of an OpenAI batch file name their model.
  const bool may_be_batch =
      arguments.operand == "-" || contains(lower_case(arguments.operand) + arguments.value("input-format"), "json");
  if (engines.empty() && !may_be_batch) {
    refuse(
        "nothing says what answers the prompts. Pass --model NAME, --command COMMAND for your own engine, or --script "
        "COMMAND for a batch script.");
  }
  for (const auto& [name, values] : arguments.options) {
    const bool is_sent = std::ranges::count(engines, name) > 0 || name == "outputs" || name == "input" ||
                         name == "name" || name == "set";
    if (is_sent && !std::ranges::all_of(values, is_utf8)) refuse("the value of --{} is not UTF-8. Convert it.", name);
  }

  Json body = {{"cwd", fs::current_path().string()}};
  for (const char* option : {"model", "command", "script", "outputs", "name"}) {
    if (arguments.has(option)) body[option] = arguments.value(option);
  }
  if (arguments.has("input")) body["inputs"] = arguments.values("input");
  if (arguments.has("pool")) body["pool"] = pools_from(arguments);
  if (arguments.has("set")) body["params"] = params_from(arguments.values("set"));
  if (const auto seed = arguments.integer("seed", 0, UINT32_MAX)) body["seed"] = *seed;
  if (Json notify = notify_from(arguments); !notify.is_null()) body["notify"] = std::move(notify);
  // The server knows the ranges and the units.
  for (const char* option : {"chunk-size", "max-attempts", "prompt-timeout", "load-timeout"}) {
    if (arguments.has(option)) body[replace_all(option, "-", "_")] = number_or_text(arguments.value(option));
  }
  body.update(reading_from(arguments));
  return body;
}

Campaign send_prompts(Connection& connection, const std::string& route, Json body, const PromptFile& prompts,
                      const std::string& idempotency_key) {
  body["upload"] = prompts.upload(connection);
  const HttpCall request{.method = "POST",
                         .target = api_target(route),
                         .body = dump_json(body),
                         .headers = {{"Idempotency-Key", idempotency_key}}};
  Campaign campaign(call_awaiting_model(connection, request, text_of(body, "model")));
  for (const std::string& notice : campaign.json.value("notices", std::vector<std::string>())) note("Note: {}", notice);
  return campaign;
}

}  // namespace promptherd::cli
