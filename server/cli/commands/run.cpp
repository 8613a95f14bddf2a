#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/cli/campaigns/dry_run.hpp"
#include "server/cli/campaigns/failures.hpp"
#include "server/cli/campaigns/follow.hpp"
#include "server/cli/campaigns/lookup.hpp"
#include "server/cli/campaigns/refusals.hpp"
#include "server/cli/campaigns/submission.hpp"
#include "server/cli/commands/commands.hpp"
#include "server/cli/results/claim.hpp"
#include "server/cli/results/cut_prompts.hpp"
#include "server/cli/results/exporter.hpp"
#include "server/cli/show/invitation.hpp"
#include "server/cli/show/output.hpp"

namespace promptherd::cli {
namespace {

Campaign take_up(Connection& connection, Campaign campaign, const Marker& marker, const Json& submission) {
  if (campaign.state == "done") return campaign;
  note("Continuing campaign {}: {}.", campaign.title(), campaign.tally());
  for (const std::string key : {"name", "chunk_size", "max_attempts", "prompt_timeout", "load_timeout"}) {
    if (submission.contains(key) && text_of(submission, key) != text_of(marker.settings, key)) {
      note("--{} was fixed at submission, so the new value is ignored.", replace_all(key, "_", "-"));
    }
  }

  if (submission.contains("notify"))
    post(connection, campaign.route("/hooks"), {{"notify", submission.at("notify")}, {"cwd", submission.at("cwd")}});

  Json move = Json::object();
  if (submission.contains("pool") && submission.at("pool") != campaign.json.at("pools")) {
    move["pool"] = submission.at("pool");
  }
  // Moving comes first, so that a retry queues no job in the old pool.
  if (!move.empty() || campaign.state == "paused" || campaign.state == "blocked") {
    campaign = Campaign(post(connection, campaign.route("/resume"), move));
  }
  if (campaign.failed + campaign.cancelled > 0) campaign = Campaign(post(connection, campaign.route("/retry")));
  return campaign;
}

Campaign submit_or_take_up(Connection& connection, const OutFolder& folder, const Marker& marker,
                           const Json& submission, const PromptFile& prompts) {
  bool may_exist = !marker.campaign.empty();
  try {
    if (const auto earlier = campaign_with_key(connection, marker.idempotency_key)) {
      may_exist = true;
      record_campaign(folder, marker, *earlier);
      return take_up(connection, *earlier, marker, submission);
    }
    if (may_exist) note("The server no longer has campaign {}, so its prompts run again.", marker.campaign);
    Campaign campaign = send_prompts(connection, "/campaigns", submission, prompts, marker.idempotency_key);
    may_exist = true;
    record_campaign(folder, marker, campaign);
    note("Submitted campaign {}: {} for pool {}.", campaign.title(), count_of(campaign.total, "prompt"),
         text_of(campaign.json, "pools"));
    return campaign;
  } catch (const ServerLost&) {
    throw;  // The campaign may have been made, and only the marker leads back to it.
  } catch (const Error&) {
    if (!may_exist) folder.remove_marker();
    throw;
  } catch (const Interrupted&) {
    note("Interrupted while submitting. Run the same command to continue.");
    throw;
  }
}

void show_link(Connection& connection) {
  try {
    const Json invitation = post(connection, "/sessions/codes");
    note("{}", describe_invitation(with_links(invitation, connection)));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;  // Else the server is of a release without a dashboard.
  }
}

// With nothing to show that the set-up can work, waiting would only hide the mistake.
bool is_hopeless(const Campaign& campaign) { return campaign.state == "blocked" && campaign.done == 0; }

// Why the run does not count as a success, with the mend.
std::string describe_shortfall(Connection& connection, const Campaign& campaign, const OutFolder& folder) {
  if (is_hopeless(campaign)) {
    return fmt::format(
        "campaign {} is blocked, and is now paused:\n{}\nMend that and run the same command again; "
        "another model, command or parameter needs another --out.",
        campaign.title(), indent(campaign.waiting, "  "));
  }
  std::string text = fmt::format("campaign {} ended with {}.\n", campaign.title(), campaign.tally());
  if (campaign.failed > 0) text += describe_failures(connection, campaign) + '\n';
  const std::string results = fmt::format("The results are in {}.", folder.results_file().string());
  if (!can_retry(connection, campaign))
    return fmt::format("{}{} {}", text, results, describe_refusals(connection, campaign, campaign.failed));
  if (campaign.failed > 0) text += connection.hint("logs " + campaign.id) + " shows what the engine printed. ";
  return text + results + " The same command tries the rest again.";
}

int run(const Arguments& arguments) {
  if (arguments.has("dry-run")) return dry_run(arguments);
  const Json submission = submission_from(arguments);
  if (!arguments.has("out")) refuse("nothing says where the results go. Pass --out DIR.");
  const PromptFile prompts = prompt_file_from(arguments);
  Connection connection(arguments.value("home"));
  const OutFolder folder(arguments.value("out"));
  const Marker marker = claim_for_run(connection, folder, submission, prompts);
  Campaign campaign = submit_or_take_up(connection, folder, marker, submission, prompts);

  try {
    if (may_show_link() && !campaign.is_finished()) show_link(connection);
    follow(connection, campaign, [](const Campaign& now) { return now.is_finished() || is_hopeless(now); });
  } catch (const Interrupted&) {
    note_what_goes_on(connection, campaign);
    note("Run the same command to continue. Writing the results so far to {}.", folder.results_file().string());
    export_to_folder(connection, campaign, folder);
    throw;
  }
  // Otherwise the server would go on spending jobs on probes after this command has gone.
  const Json last = is_hopeless(campaign) ? post(connection, campaign.route("/pause")) : campaign.json;
  export_to_folder(connection, campaign, folder);
  if (const std::string cuts = describe_cut_prompts(folder.results_file()); !cuts.empty()) note("{}", cuts);

  if (arguments.json()) print_json(last);
  if (campaign.state != "done") fail(ErrorKind::conflict, "{}", describe_shortfall(connection, campaign, folder));
  if (!arguments.json()) {
    say("Campaign {}: {}. The results are in {}.", campaign.title(), campaign.tally(), folder.results_file().string());
  }
  return 0;
}

}  // namespace

CommandSpec run_spec() {
  std::vector<OptionSpec> options = submission_options();
  options.insert(options.begin(), {"out", "DIR", "Where results.jsonl and the result files go (required)"});
  return {
      .name = "run",
      .operand = "FILE",
      .summary = "Run a file of prompts and collect the results in a folder",
      .details =
          "FILE is text with one prompt per line, CSV, TSV, JSON, JSONL or xlsx; - reads standard input.\n"
          "The same command again continues the same campaign and retries what failed. Ctrl-C leaves it running.\n"
          "Exits 0 only if every prompt is done.",
      .options = options,
      .examples = {"questions.jsonl --model ./checkpoint --pool gpu --set max_tokens=256 --out answers/",
                   "prompts.txt --command 'python3 my_engine.py' --seed 1 --out out/",
                   "prompts.txt --model HuggingFaceTB/SmolLM2-135M-Instruct --out answers/"},
      .action = run,
  };
}

}  // namespace promptherd::cli
