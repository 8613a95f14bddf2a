#include "server/cli/campaigns/lookup.hpp"
#include "server/cli/commands/commands.hpp"
#include "server/cli/results/claim.hpp"
#include "server/cli/results/exporter.hpp"
#include "server/cli/show/output.hpp"

namespace promptherd::cli {
namespace {

int export_results(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  if (!arguments.has("out")) {
    export_to_output(connection, campaign_to_read(connection, arguments.operand));
    return 0;
  }
  const OutFolder folder(arguments.value("out"));
  const Campaign campaign = campaign_to_read(connection, arguments.operand);
  claim_for_export(connection, folder, campaign);
  export_to_folder(connection, campaign, folder);
  answer(arguments.json(), campaign.json,
         fmt::format("Campaign {}: {}. The results{} are in {}.", campaign.title(), campaign.tally(),
                     campaign.is_finished() ? "" : " so far", folder.results_file().string()));
  return 0;
}

}  // namespace

CommandSpec export_spec() {
  return {
      .name = "export",
      .operand = "CAMPAIGN",
      .summary = "Write a campaign's results to a folder, or print them as JSONL",
      .details = "There is one line per prompt, in input order. It works while the campaign runs, and can be repeated.",
      .options = {{"out", "DIR", "Where results.jsonl and the result files go (default: print the lines)"}},
      .examples = {"c3 | jq -r .text", "c3 --out answers/"},
      .action = export_results,
  };
}

}  // namespace promptherd::cli
