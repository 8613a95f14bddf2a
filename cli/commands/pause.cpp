#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void pause_campaign(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Campaign campaign(post(connection, campaign_to_change(connection, arguments.operand).route("/pause")));
  std::string text = campaign.headline();
  if (campaign.state == "paused") text += fmt::format(" {} continues it.", connection.hint("resume " + campaign.id));
  answer(arguments.json(), campaign.json, text);
}

}  // namespace

CommandSpec pause_spec() {
  return {
      .name = "pause",
      .operand = "CAMPAIGN",
      .summary = "Pause a campaign",
      .details = "Running prompts finish, and jobs with no other work end. `promptherd resume` continues it.",
      .examples = {"c3"},
      .action = pause_campaign,
  };
}

}  // namespace promptherd::cli
