#include "cli/campaigns/dry_run.hpp"
#include "cli/campaigns/failures.hpp"
#include "cli/campaigns/follow.hpp"
#include "cli/campaigns/lookup.hpp"
#include "cli/campaigns/submission.hpp"
#include "cli/commands/commands.hpp"
#include "cli/results/claim.hpp"
#include "cli/results/cut_prompts.hpp"
#include "cli/results/exporter.hpp"
#include "cli/results/finished_rows.hpp"
#include "cli/show/invitation.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

// The folder may have results that the server has lost. Returns the campaign as it then is.
Campaign restore(Connection& connection, const Campaign& campaign, const OutFolder& folder, const Marker& marker) {
  const std::int64_t count = restore_rows(connection, campaign, folder, marker);
  if (count == 0) return campaign;
  note("Took {} back from {}.", count_of(count, "result"), folder.path().string());
  const bool is_complete = count == campaign.total - campaign.done;  // Then its pause would hold up a later append.
  return is_complete ? Campaign(post(connection, campaign.route("/resume"))) : refreshed(connection, campaign);
}

// Submits a campaign that the server has lost. It waits for the folder's results, and has the model that made them.
Campaign resubmit(Connection& connection, const Marker& marker, Json submission, const PromptFile& prompts) {
  submission["paused"] = true;
  if (const std::string model = text_of(submission, "model"); !model.empty() && !marker.revision.empty())
    submission["model"] = model.substr(0, model.find('@')) + '@' + marker.revision;
  return send_prompts(connection, "/campaigns", submission, prompts, marker.idempotency_key);
}

Campaign take_up(Connection& connection, Campaign campaign, const OutFolder& folder, const Marker& marker,
                 const Json& submission) {
  if (campaign.state != "done") campaign = restore(connection, campaign, folder, marker);
  if (campaign.state == "done") return campaign;
  note("Continuing campaign {}: {}.", campaign.title(), campaign.tally());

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

Campaign submit_or_take_up(Connection& connection, const OutFolder& folder, Marker& marker, const Json& submission,
                           const PromptFile& prompts) {
  const Descriptor lock = folder.lock(connection.interrupts());
  marker = claim_for_run(connection, folder, submission, prompts);
  bool may_exist = !marker.campaign.empty();
  try {
    auto earlier = campaign_with_key(connection, marker.idempotency_key);
    if (!earlier && has_finished_rows(folder)) {
      note("The server no longer has campaign {}, so it is submitted again.", marker.campaign);
      earlier = resubmit(connection, marker, submission, prompts);
    }
    if (earlier) {
      may_exist = true;
      record_campaign(folder, marker, *earlier);
      return take_up(connection, *earlier, folder, marker, submission);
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
    if (const auto now = folder.read_marker(); !may_exist && now && now->idempotency_key == marker.idempotency_key)
      folder.remove_marker();
    throw;
  } catch (const Interrupted&) {
    note("Interrupted while submitting. Run the same command to continue. A download goes on, and {} shows it.",
         connection.hint("list"));
    throw;
  }
}

void show_dashboard_link(Connection& connection) {
  note("{}", describe_invitation(with_links(post(connection, "/sessions/codes"), connection)));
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
  if (campaign.retriable() == 0) return fmt::format("{}{} {}", text, results, describe_refusals(connection, campaign));
  if (campaign.failed > 0) text += connection.hint("logs " + campaign.id) + " shows what the engine printed. ";
  return text + results + " The same command tries the rest again.";
}

// Follows the campaign to its end and exports it, also after Ctrl-C. Returns it as the API then shows it.
Json collect(Connection& connection, Campaign& campaign, const OutFolder& folder, const Marker& marker) {
  try {
    follow(connection, campaign, [](const Campaign& now) { return now.is_finished() || is_hopeless(now); });
  } catch (const Interrupted&) {
    note_what_goes_on(connection, campaign);
    note("Run the same command to continue. Writing the results so far to {}.", folder.results_file().string());
    export_to_folder(connection, campaign, folder, marker);
    throw;
  }
  // Otherwise the server would go on spending jobs on probes after this command has gone.
  Json paused = is_hopeless(campaign) ? post(connection, campaign.route("/pause")) : Json();
  export_to_folder(connection, campaign, folder, marker);
  if (!paused.is_null()) return paused;
  campaign = refreshed(connection, campaign);  // The export may have found files lost.
  return campaign.json;
}

void run(const Arguments& arguments) {
  const Json submission = submission_from(arguments);
  if (!arguments.has("out")) refuse("nothing says where the results go. Pass --out DIR.");
  const PromptFile prompts = prompt_file_from(arguments);
  Connection connection(arguments.value("home"));
  const OutFolder folder(arguments.value("out"));
  Marker marker;
  Campaign campaign = submit_or_take_up(connection, folder, marker, submission, prompts);
  if (may_show_link() && !campaign.is_finished()) show_dashboard_link(connection);
  Json last = collect(connection, campaign, folder, marker);
  if (campaign.lost > 0) {
    note("{} lost their stored files meanwhile.", count_of(campaign.lost, "result"));
    campaign = take_up(connection, campaign, folder, marker, submission);
    last = collect(connection, campaign, folder, marker);
  }
  if (const std::string cuts = describe_cut_prompts(folder.results_file()); !cuts.empty()) note("{}", cuts);

  if (arguments.json()) print_json(last);
  if (campaign.state != "done") fail(ErrorKind::conflict, "{}", describe_shortfall(connection, campaign, folder));
  if (!arguments.json()) {
    say("Campaign {}: {}. The results are in {}.", campaign.title(), campaign.tally(), folder.results_file().string());
  }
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
      .action = [](const Arguments& given) { given.has("dry-run") ? dry_run(given) : run(given); },
  };
}

}  // namespace promptherd::cli
