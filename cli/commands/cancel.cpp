#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void cancel(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  if (withdraw_submission(connection, arguments.operand)) {
    answer(arguments.json(), {{"id", arguments.operand}}, fmt::format("Withdrew submission {}.", arguments.operand));
    return;
  }
  const Campaign campaign(post(connection, campaign_to_change(connection, arguments.operand).route("/cancel")));
  answer(arguments.json(), campaign.json, campaign.headline());
}

}  // namespace

CommandSpec cancel_spec() {
  return {
      .name = "cancel",
      .operand = "CAMPAIGN",
      .summary = "Give up a campaign's unfinished prompts",
      .details = "The results so far are kept, and `promptherd retry` takes the rest up again.",
      .examples = {"c3"},
      .action = cancel,
  };
}

}  // namespace promptherd::cli
