#include <algorithm>
#include <iterator>

#include "cli/campaigns/failures.hpp"
#include "cli/campaigns/forecast.hpp"
#include "cli/campaigns/hooks.hpp"
#include "cli/commands/commands.hpp"
#include "cli/results/claim.hpp"
#include "cli/show/output.hpp"
#include "cli/show/table.hpp"
#include "cli/show/usage.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

std::vector<Row> facts_of(const Campaign& campaign) {
  const Json& json = campaign.json;
  const std::string revision = text_of(json, "revision").substr(0, 12);
  const std::string left = fmt::format(", {} running, {} pending", campaign.running, campaign.pending);
  const Json* params = find_member(json, "params");
  std::vector<Row> rows = {
      {"Campaign", campaign.title()},
      {"State", campaign.state},
      {"Prompts", campaign.tally() + (campaign.is_finished() ? "" : left)},
      {"Update of", campaign.changes().empty()
                        ? ""
                        : fmt::format("{}: {}", text_of(json.at("updated"), "from"), campaign.changes())},
      {"Pace", campaign.pace()},
      {"Next try", text_of(json, "next_try_at").empty() ? "" : local_time(text_of(json, "next_try_at"))},
      {"Workers", campaign.is_finished() ? "" : text_of(json, "workers")},
      {"Model", text_of(json, "model") + (revision.empty() ? "" : " at " + revision)},
      {"Command", text_of(json, "command")},
      {"Script", text_of(json, "script")},
      {"Params", params == nullptr || params->empty() ? "" : shorten(dump_json(*params), 300)},
      {"Pool", text_of(json, "pools")},
      {"Submitted", local_time(text_of(json, "created_at"))},
  };
  std::ranges::copy(campaign_usage_rows(json), std::back_inserter(rows));
  std::erase_if(rows, [](const Row& row) { return row[1].empty(); });
  return rows;
}

void say_gpus(Connection& connection, const Campaign& campaign) {
  const std::string table =
      describe_live_gpus(get_items(connection, "/jobs", {{"state", "running"}, {"campaign", campaign.id}}, 30));
  if (!table.empty()) say("\n{}", table);
}

void say_pools_in_trouble(Connection& connection, const Campaign& campaign) {
  const Json& used = campaign.json.at("pools");
  for (const Json& pool : get_items(connection, "/pools")) {
    const std::string reason = text_of(pool, "reason");
    if (text_of(pool, "state") == "ok" || !is_listed(pool.at("name"), used)) continue;
    if (contains(campaign.waiting, reason)) continue;
    say("\nPool {} is {}:\n{}", text_of(pool, "name"), text_of(pool, "state"), indent(reason, "  "));
  }
}

void say_blame(Connection& connection, const Campaign& campaign) {
  for (const Json& host : campaign.json.value("excluded_hosts", Json::array())) {
    if (contains(campaign.waiting, text_of(host, "reason"))) continue;
    say("\nHost {} is at fault, and is excluded:\n{}", text_of(host, "host"), indent(text_of(host, "reason"), "  "));
  }
  std::vector<Row> rows = {{"FAULT", "ATTEMPTS", "PROMPTS", "CAUSE"}};
  for (const Json& group : get_items(connection, "/campaigns/" + campaign.id + "/failures", {}, 5)) {
    const char* remark = group.value("present", 1) == 0 ? "(overcome) " : "";
    rows.push_back({text_of(group, "fault"), text_of(group, "attempts"), text_of(group, "prompts"),
                    remark + shorten(text_of(group, "cause"), 100)});
  }
  if (rows.size() > 1)
    say("\nAttempts without a result (only the prompt's own fault is charged):\n{}", indent(format_table(rows), "  "));
}

void status(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Campaign campaign = campaign_or_folder(connection, arguments.operand);
  if (arguments.json()) {
    print_json(campaign.json);
    return;
  }
  say("{}", format_table(facts_of(campaign)));
  if (campaign.running > 0) say_gpus(connection, campaign);
  if (const std::string flags = campaign.explain_flags(); !flags.empty()) say("\n{}", flags);
  if (campaign.pause_reason == "pilot") say("\n{}", describe_forecast(get(connection, campaign.route("/forecast"))));
  if (campaign.state == "paused" && campaign.pause_reason != "budget") {
    if (const std::string block = text_of(campaign.json, "block_reason"); !block.empty())
      say("\nIt was blocked when it was paused:\n{}", indent(block, "  "));
    say("\n{} continues it.", connection.hint("resume " + campaign.id));
  } else if (!campaign.waiting.empty()) {
    say("\n{}:\n{}", campaign.state == "blocked" ? "Blocked" : "Waiting", indent(campaign.waiting, "  "));
  }
  if (!campaign.is_finished()) say_pools_in_trouble(connection, campaign);
  say_blame(connection, campaign);
  if (campaign.failed > 0) {
    say("\nFailed:\n{}\n{}", describe_failures(connection, campaign), retry_advice(connection, campaign));
  }
  say_hooks(connection, campaign);
  note_losses(connection, campaign);
}

}  // namespace

CommandSpec status_spec() {
  return {
      .name = "status",
      .operand = "[CAMPAIGN]",
      .summary = "Show a campaign's progress, why it is waiting, and what failed",
      .details = "You can also give a folder of results as the CAMPAIGN. The default is the newest campaign.",
      .examples = {"", "questions --json", "c3"},
      .action = status,
  };
}

}  // namespace promptherd::cli
