#include "cli/campaigns/submission.hpp"

#include <algorithm>

#include "cli/campaigns/hooks.hpp"
#include "cli/link/model_wait.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/ids.hpp"

namespace promptherd::cli {

std::vector<OptionSpec> submission_options() {
  std::vector<OptionSpec> options = options_for(campaign_fields());
  options.insert(
      options.end(),
      {
          {"notify-command", "COMMAND", "A shell command to run in this folder when the campaign ends or is blocked"},
          {"notify-url", "URL", "A webhook to call at the same times; @FILE reads the URL from a file"},
          {"notify-timeout", "TIME", "The timeout for that command or webhook (default: 1m)"},
      });
  std::ranges::move(reading_options(), std::back_inserter(options));
  return options;
}

std::string folder_of_commands(const Arguments& arguments) {
  return arguments.has("cwd") ? arguments.value("cwd") : fs::current_path().string();
}

Json submission_from(const Arguments& arguments) {
  std::vector<std::string> engines = {arguments.has("server") ? "server" : "model", "command", "script"};
  std::erase_if(engines, [&](const std::string& option) { return !arguments.has(option); });
  if (engines.size() > 1) refuse("--{} and --{} cannot be used together. Remove one.", engines[0], engines[1]);
  // The lines of an OpenAI batch file name their model.
  const bool may_be_batch =
      arguments.operand == "-" || contains(lower_case(arguments.operand) + arguments.value("input-format"), "json");
  if (engines.empty() && !may_be_batch) {
    refuse(
        "no model was given. Pass --model NAME, --command COMMAND for your own engine, or --script "
        "COMMAND for a batch script.");
  }
  Json body = fields_from(arguments, all_fields());
  body["cwd"] = folder_of_commands(arguments);
  if (Json notify = notify_from(arguments); !notify.is_null()) body["notify"] = std::move(notify);
  return body;
}

Campaign send_prompts(Connection& connection, const std::string& route, Json body, const PromptFile& prompts,
                      const std::string& idempotency_key) {
  prompts.upload(connection, body);
  Campaign campaign(post_awaiting_model(connection, route, body, text_of(body, "model"), idempotency_key));
  note_notices(campaign.json);
  return campaign;
}

bool withdraw_submission(Connection& connection, const std::string& id) try {
  if (!parse_label('s', id)) return false;
  call(connection, {.method = "DELETE", .target = api_target("/submissions/" + id)});
  return true;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::not_found) throw;
  return false;
}

}  // namespace promptherd::cli
