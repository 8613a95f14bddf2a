#include <fmt/format.h>
#include <unistd.h>

#include "cli/campaigns/failures.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/results/exporter.hpp"
#include "cli/results/image_folder.hpp"
#include "cli/results/out_endings.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/export_formats.hpp"

namespace promptherd::cli {
namespace {

void print_export(Connection& connection, const std::string& operand, const std::string& format,
                  const std::string& state) {
  if (format != "jsonl" && format != "csv" && isatty(STDOUT_FILENO) == 1)
    refuse("this format is binary, and standard output is a terminal. Pass --out FILE.");
  const Campaign campaign = campaign_to_read(connection, operand);
  if (format == "jsonl" && state.empty()) {
    export_to_output(connection, campaign);
  } else {
    relay_to_output(connection, export_target(campaign, format, state));
  }
  note_losses(connection, refreshed(connection, campaign));
}

// Returns the path to show.
fs::path save(Connection& connection, const Campaign& campaign, fs::path out, const std::string& format,
              const std::string& state) {
  const bool is_named_like_a_file = !format_by_ending(out).empty();
  if (format == "jsonl" && !is_named_like_a_file) {
    const OutFolder folder(out);
    export_to_folder(connection, campaign, folder, {}, state);
    return folder.results_file();
  }
  if (format == "imagefolder" && !is_named_like_a_file) {
    export_image_folder(connection, campaign, OutFolder(out), state);
    return out;
  }
  if (!out.has_filename() || fs::is_directory(out)) out /= campaign.id + std::string(export_format(format).ending);
  if (fs::exists(out) && !fs::is_regular_file(out))
    refuse("{} is not a plain file. Leave out --out to write to standard output.", out.string());
  const OutFolder folder(out.has_parent_path() ? out.parent_path() : ".");
  fetch(connection, export_target(campaign, format, state), folder.path())->commit(out);
  return out;
}

void export_results(const Arguments& arguments) {
  const fs::path out = arguments.value("out");
  const std::string state = arguments.value("state");
  std::string format = arguments.value("format");
  if (format.empty()) format = format_by_ending(out);
  if (format.empty()) format = "jsonl";
  if (format == "jsonl" || format == "imagefolder") refuse_lacking_format(out);
  Connection connection(arguments.value("home"));
  if (out.empty()) {
    print_export(connection, arguments.operand, format, state);
    return;
  }
  Campaign campaign = campaign_to_read(connection, arguments.operand);
  const fs::path saved = save(connection, campaign, out, format, state);
  if (campaign.is_finished()) campaign = refreshed(connection, campaign);
  note_losses(connection, campaign);
  if (format == "npy" && campaign.state != "done") note("The rows of prompts that are not done are NaN.");
  answer(arguments.json(), campaign.json,
         fmt::format("Campaign {}: {}. The results{} are in {}.", campaign.title(), campaign.tally(),
                     campaign.is_finished() ? "" : " so far", saved.string()));
}

}  // namespace

CommandSpec export_spec() {
  return {
      .name = "export",
      .operand = "CAMPAIGN",
      .summary = "Export a campaign's results to a folder, a file or standard output",
      .details = "Results are in input order. You can export while the campaign runs, and again later.",
      .options =
          {{"out", "PATH", "A folder for results.jsonl and the result files, or a file (default: stdout)"},
           {.name = "format",
            .value = "FORMAT",
            .help = "jsonl, csv, parquet, npy, zip, webdataset or imagefolder (default: from the extension of --out)",
            .choices = export_format_names()},
           {.name = "state",
            .value = "STATE",
            .help = "Only the prompts that are pending, running, done, failed or cancelled",
            .choices = {"pending", "running", "done", "failed", "cancelled"}}},
      .examples = {"c3 | jq -r .text", "c3 --out answers/", "c3 --state failed --out failed.csv",
                   "c3 --out answers.parquet", "c3 --format imagefolder --out cats/"},
      .action = export_results,
  };
}

}  // namespace promptherd::cli
