#include "cli/campaigns/flags.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void resume(const Arguments& arguments) {
  Json move = Json::object();
  if (arguments.has("pool")) move["pool"] = pools_from(arguments);
  Connection connection(arguments.value("home"));
  const Campaign campaign(post(connection, campaign_to_change(connection, arguments.operand).route("/resume"), move));
  std::string text = campaign.headline();
  if (!move.empty()) text += fmt::format(" It is now in pool {}.", text_of(campaign.json, "pools"));
  if (campaign.retriable() > 0) {
    text += fmt::format(" {} runs the failed and cancelled prompts again.", connection.hint("retry " + campaign.id));
  }
  answer(arguments.json(), campaign.json, text);
}

}  // namespace

CommandSpec resume_spec() {
  return {
      .name = "resume",
      .operand = "CAMPAIGN",
      .summary = "Continue a paused or blocked campaign",
      .options = {{"pool", "NAME", "Move it to this pool; repeat it or use commas for several", true}},
      .examples = {"c3 --pool a100,v100", "c3"},
      .action = resume,
  };
}

}  // namespace promptherd::cli
