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
      .summary = "Cancel a campaign's unfinished prompts",
      .details =
          "Finished results are kept, and `promptherd retry` runs the cancelled prompts later.\n"
          "It also cancels a submission that waits for a download, given its id, such as s3.",
      .examples = {"c3"},
      .action = cancel,
  };
}

}  // namespace promptherd::cli
