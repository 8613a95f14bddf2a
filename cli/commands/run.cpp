#include "cli/campaigns/config_file.hpp"
#include "cli/campaigns/dry_run.hpp"
#include "cli/campaigns/failures.hpp"
#include "cli/campaigns/follow.hpp"
#include "cli/campaigns/forecast.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/commands/commands.hpp"
#include "cli/results/cut_prompts.hpp"
#include "cli/results/exporter.hpp"
#include "cli/results/out_endings.hpp"
#include "cli/results/start.hpp"
#include "cli/show/invitation.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

void show_dashboard_link(Connection& connection) {
  note("{}", describe_invitation(with_links(post(connection, "/sessions/codes"), connection)));
}

// With nothing to show that the set-up can work, waiting would only hide the mistake.
bool is_hopeless(const Campaign& campaign) {
  return campaign.state == "blocked" && campaign.pause_reason.empty() && campaign.computed() == 0;
}

// Why the run does not count as a success, with the mend.
std::string describe_shortfall(Connection& connection, const Campaign& campaign, const OutFolder& folder) {
  if (is_hopeless(campaign)) {
    return fmt::format(
        "campaign {} is blocked, and is now paused:\n{}\nFix that and run the same command again; "
        "another model, command or parameter needs --update.",
        campaign.title(), indent(campaign.waiting, "  "));
  }
  if (campaign.has_halted()) {
    const char* mend = campaign.pause_reason == "budget"
                           ? "To continue, run the same command with a higher --max-gpu-hours."
                           : "`run` takes --keep-results too.";
    return fmt::format("campaign {} has stopped at {}, as {}\n{}", campaign.title(), campaign.tally(), campaign.waiting,
                       mend);
  }
  std::string text = fmt::format("campaign {} ended with {}.\n", campaign.title(), campaign.tally());
  if (campaign.failed > 0) text += describe_failures(connection, campaign) + '\n';
  const std::string results = fmt::format("The results are in {}.", folder.results_file().string());
  if (campaign.retriable() == 0) return fmt::format("{}{} {}", text, results, describe_refusals(connection, campaign));
  if (campaign.failed > 0) text += connection.hint("logs " + campaign.id) + " shows what the engine printed. ";
  return text + results + " The same command tries the rest again.";
}

// Follows the campaign to its end and exports it, also after Ctrl-C. Returns it as the API then shows it.
Json collect(Connection& connection, Campaign& campaign, const OutFolder& folder, const Marker& marker,
             bool adds_parquet) {
  try {
    follow(connection, campaign,
           [](const Campaign& now) { return now.is_finished() || now.has_halted() || is_hopeless(now); });
  } catch (const Interrupted&) {
    note_what_goes_on(connection, campaign);
    if (!marker.held.is_null()) {
      note("Run the same command to continue. Until then, {} keeps the earlier results.",
           folder.results_file().string());
      throw;
    }
    note("Run the same command to continue. Writing the results so far to {}.", folder.results_file().string());
    export_to_folder(connection, campaign, folder, marker, "", adds_parquet);
    throw;
  }
  // Otherwise the server would go on spending jobs on probes after this command has gone.
  Json paused = is_hopeless(campaign) ? post(connection, campaign.route("/pause")) : Json();
  if (paused.is_null() || marker.held.is_null())
    export_to_folder(connection, campaign, folder, marker, "", adds_parquet);
  if (!paused.is_null()) return paused;
  campaign = refreshed(connection, campaign);  // The export may have found files lost.
  return campaign.json;
}

void show_pilot(Connection& connection, const Campaign& campaign, const OutFolder& folder, bool as_json) {
  Json shown = campaign.json;
  shown["forecast"] = get(connection, campaign.route("/forecast"));
  if (campaign.failed > 0) note("Failed:\n{}", describe_failures(connection, campaign));
  answer(as_json, shown,
         fmt::format("Campaign {} has run its pilot: {}. The results so far are in {}.\n{}\nThe same command without "
                     "--pilot runs the rest.",
                     campaign.title(), campaign.tally(), folder.results_file().string(),
                     describe_forecast(shown.at("forecast"))));
}

void run(const Arguments& arguments) {
  const Json submission = submission_from(arguments);
  if (!arguments.has("out")) refuse("no output folder was given. Pass --out DIR.");
  refuse_file_name_for_folder(arguments.value("out"));
  const PromptFile prompts = prompt_file_from(arguments);
  Connection connection(arguments.value("home"));
  const OutFolder folder(arguments.value("out"));
  Marker marker;
  Campaign campaign = start_run(connection, folder, marker,
                                {submission, prompts, arguments.has("update"), arguments.has("keep-results")});
  if (may_show_link() && !campaign.is_finished()) show_dashboard_link(connection);
  const bool adds_parquet = arguments.value("format") == "parquet";
  Json last = collect(connection, campaign, folder, marker, adds_parquet);
  if (campaign.lost > 0) {
    note("{} lost their stored files meanwhile.", count_of(campaign.lost, "result"));
    marker = folder.read_marker().value_or(marker);
    campaign = take_up(connection, campaign, folder, marker, submission);
    last = collect(connection, campaign, folder, marker, adds_parquet);
  }
  if (const std::string cuts = describe_cut_prompts(folder.results_file()); !cuts.empty()) note("{}", cuts);

  if (const std::string flags = campaign.explain_flags(); !flags.empty()) note("{}", flags);
  if (campaign.pause_reason == "pilot") {
    show_pilot(connection, campaign, folder, arguments.json());
    return;
  }
  if (arguments.json()) print_json(last);
  if (campaign.state != "done") fail(ErrorKind::conflict, "{}", describe_shortfall(connection, campaign, folder));
  if (!arguments.json()) {
    say("Campaign {}: {}. The results are in {}.", campaign.title(), campaign.tally(), folder.results_file().string());
  }
}

}  // namespace

CommandSpec run_spec() {
  std::vector<OptionSpec> options = submission_options();
  options.insert(
      options.begin(),
      {{"out", "DIR", "The folder for results.jsonl, manifest.json and result files (required)"},
       {.name = "format",
        .value = "FORMAT",
        .help = "With parquet, also write results.parquet",
        .choices = {"jsonl", "parquet"}},
       {"update", "", "After a change of prompts, options or engine, recompute only the results that it affects"},
       {"keep-results", "",
        "If the model or engine has changed, keep the earlier results instead of recomputing them"}});
  return {
      .name = "run",
      .operand = "FILE...",
      .summary = "Run a file of prompts and collect the results in a folder",
      .details =
          "FILE is text with one prompt per line, CSV, TSV, JSON, JSONL, xlsx, Parquet or Arrow; - reads standard "
          "input.\n"
          "It may also be several files, a folder of shards or of pictures, or hf://datasets/ORG/NAME/PATTERN.\n"
          "After Ctrl-C the campaign keeps running. Run the same command again to continue it and retry failed "
          "prompts.\n"
          "It exits with 0 only if every prompt is done, or a --pilot has finished.",
      .options = options,
      .examples = {"--config experiment.toml --pilot 50",
                   "questions.jsonl --model ./checkpoint --pool gpu --set max_tokens=256 --out answers/",
                   "prompts.txt --command 'python3 my_engine.py' --seed 1 --out out/",
                   "prompts.txt --model HuggingFaceTB/SmolLM2-135M-Instruct --out answers/"},
      .action =
          [options](const Arguments& given) {
            const Arguments arguments = with_config(given, options);
            arguments.has("dry-run") ? dry_run(arguments) : run(arguments);
          },
  };
}

}  // namespace promptherd::cli
