#include "cli/campaigns/config_file.hpp"
#include "cli/commands/commands.hpp"
#include "cli/results/claim.hpp"
#include "cli/show/output.hpp"

namespace promptherd::cli {
namespace {

void report(const Arguments& arguments) {
  if (arguments.json() && arguments.has("config")) refuse("--json and --config cannot be used together. Remove one.");
  Connection connection(arguments.value("home"));
  const Campaign campaign = campaign_or_folder(connection, arguments.operand);
  const Json manifest = get(connection, campaign.route("/report"));
  if (!campaign.is_finished())
    note("Campaign {} is {}, so these figures are not final.", campaign.title(), campaign.state);
  const fs::path out = arguments.value("out");
  std::string text = arguments.json() ? dump_json(manifest, 2) + '\n' : harmless(text_of(manifest, "methods")) + '\n';
  if (arguments.has("config"))
    text = config_of(manifest, out.empty() ? fs::path() : fs::weakly_canonical(fs::absolute(out)).parent_path());
  if (out.empty()) {
    write_output(text);
  } else {
    write_file(out, text, 0666);
  }
}

}  // namespace

CommandSpec report_spec() {
  return {
      .name = "report",
      .operand = "[CAMPAIGN]",
      .summary = "Describe a campaign for a paper's methods section",
      .details =
          "You can also give a folder of results as the CAMPAIGN.\n"
          "It prints a paragraph. With --json it prints the full manifest, as in manifest.json.",
      .options = {{"config", "", "Print a TOML file that reproduces the campaign with `run --config`"},
                  {"out", "FILE", "Write to this file; the paths of --config are then relative to it"}},
      .examples = {"c3 --config --out experiment.toml", "c3 --json", "c3"},
      .action = report,
  };
}

}  // namespace promptherd::cli
