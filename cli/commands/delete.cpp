#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

void delete_campaign(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Campaign campaign = campaign_to_change(connection, arguments.operand);
  if (!campaign.is_finished() && !arguments.has("force")) {
    fail(ErrorKind::conflict, "campaign {} is {}, with {} unfinished. Cancel it first, or pass --force.",
         campaign.title(), campaign.state, count_of(campaign.unfinished(), "prompt"));
  }
  try {
    call(connection, {.method = "DELETE", .target = api_target(campaign.route()), .patience = 1h});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;  // A repeat after a lost reply finds it gone.
  }
  answer(arguments.json(), campaign.json, fmt::format("Deleted campaign {}.", campaign.title()));
}

}  // namespace

CommandSpec delete_spec() {
  return {
      .name = "delete",
      .operand = "CAMPAIGN",
      .summary = "Delete a campaign and its results from the server",
      .details = "Results that you have exported are kept.",
      .options = {{"force", "", "Delete it even if it is unfinished"}},
      .examples = {"c3"},
      .action = delete_campaign,
  };
}

}  // namespace promptherd::cli
