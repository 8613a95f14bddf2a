#include "common/base/error.hpp"
#include "server/cli/campaigns/failures.hpp"
#include "server/cli/campaigns/follow.hpp"
#include "server/cli/campaigns/lookup.hpp"
#include "server/cli/campaigns/refusals.hpp"
#include "server/cli/commands/commands.hpp"
#include "server/cli/show/output.hpp"

namespace promptherd::cli {
namespace {

int watch(const Arguments& arguments) {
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
  return 0;
}

}  // namespace

CommandSpec watch_spec() {
  return {
      .name = "watch",
      .operand = "[CAMPAIGN]",
      .summary = "Show a campaign's progress until it ends",
      .details = "CAMPAIGN is an id or a name. The default is the newest. Exits 0 only if every prompt is done.",
      .examples = {"", "c3"},
      .action = watch,
  };
}

}  // namespace promptherd::cli
