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
      .summary = "Resume a campaign that is paused, or blocked by an error",
      .options = {{"pool", "NAME", "Move it to this pool, or to several, separated by commas; repeatable", true},
                  {"keep-results", "", "If the model or engine has changed, keep the earlier results and continue"},
                  {"max-gpu-hours", "H", "A new budget of GPU hours, including those already used"},
                  {"pilot", "N", "Pause again once a random sample of N prompts has run"}},
      .examples = {"c3 --pool a100,v100", "c3"},
      .action = resume,
  };
}

}  // namespace promptherd::cli
