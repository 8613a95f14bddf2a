#include "cli/campaigns/flags.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void resume(const Arguments& arguments) {
  Json move = fields_from(arguments, campaign_fields());
  if (arguments.has("keep-results")) move["keep_results"] = true;
  Connection connection(arguments.value("home"));
  const Campaign campaign(
      post(connection, campaign_to_change(connection, arguments.operand).route("/resume"), move, 24h));
  std::string text = campaign.headline();
  if (move.contains("pool")) text += fmt::format(" It is now in pool {}.", text_of(campaign.json, "pools"));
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
      .options = {{"pool", "NAME", "Move it to this pool; repeat it or use commas for several", true},
                  {"keep-results", "", "If the engine has changed, keep the results of its earlier version"},
                  {"max-gpu-hours", "H", "A new budget, for all that it has spent and will"},
                  {"pilot", "N", "Pause again once a random sample of N prompts has run"}},
      .examples = {"c3 --pool a100,v100", "c3"},
      .action = resume,
  };
}

}  // namespace promptherd::cli
