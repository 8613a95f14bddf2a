#include "cli/campaigns/failures.hpp"
#include "cli/campaigns/follow.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"

namespace promptherd::cli {
namespace {

void watch(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  Campaign campaign = campaign_to_read(connection, arguments.operand);
  if (!campaign.is_finished()) note("Watching campaign {}.", campaign.title());
  try {
    follow(connection, campaign, &Campaign::is_finished);
  } catch (const Interrupted&) {
    note_what_goes_on(connection, campaign);
    throw;
  }

  if (arguments.json()) print_json(campaign.json);
  if (campaign.state != "done") {
    const std::string failures = describe_failures(connection, campaign);
    fail(ErrorKind::conflict, "campaign {} ended with {}.\n{}{}", campaign.title(), campaign.tally(),
         failures.empty() ? "" : failures + "\n", retry_advice(connection, campaign));
  }
  if (!arguments.json()) {
    say("Campaign {}: {}. {} collects the results.", campaign.title(), campaign.tally(),
        connection.hint("export " + campaign.id + " --out DIR"));
  }
}

}  // namespace

CommandSpec watch_spec() {
  return {
      .name = "watch",
      .operand = "[CAMPAIGN]",
      .summary = "Show a campaign's progress until it ends",
      .details = "The default is the newest campaign. It exits with 0 only if every prompt is done.",
      .examples = {"", "c3"},
      .action = watch,
  };
}

}  // namespace promptherd::cli
