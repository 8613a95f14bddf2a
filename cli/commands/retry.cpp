#include "cli/campaigns/failures.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

void retry(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Campaign before = campaign_to_change(connection, arguments.operand);
  const Campaign after(post(connection, before.route("/retry"), Json::object(), 1h));

  const std::int64_t count = before.retriable() + std::max<std::int64_t>(before.done - after.done, 0);
  std::string text = fmt::format("Campaign {} has {}.", after.title(),
                                 after.refused > 0 ? "nothing to try again" : "no failed or cancelled prompts");
  if (count > 0) {
    const std::string next = after.state == "paused" ? connection.hint("resume " + after.id) + " ends its pause"
                                                     : connection.hint("watch " + after.id) + " follows it";
    text = fmt::format("Campaign {} tries {} again. {}.", after.title(), count_of(count, "prompt"), next);
  }
  if (after.refused > 0) text += '\n' + describe_refusals(connection, after);
  answer(arguments.json(), after.json, text);
}

}  // namespace

CommandSpec retry_spec() {
  return {
      .name = "retry",
      .operand = "CAMPAIGN",
      .summary = "Run a campaign's failed and cancelled prompts again",
      .details = "Each prompt keeps its seed.",
      .examples = {"c3"},
      .action = retry,
  };
}

}  // namespace promptherd::cli
