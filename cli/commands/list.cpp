
#include "cli/campaigns/campaign.hpp"
#include "cli/commands/commands.hpp"
#include "cli/link/api.hpp"
#include "cli/show/output.hpp"
#include "cli/show/table.hpp"
#include "common/base/message.hpp"
#include "common/base/text.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {
namespace {

void list(const Arguments& arguments) {
  const std::string state = arguments.value("state");
  const std::int64_t limit = arguments.integer("limit", 1, 1'000'000'000).value_or(no_limit);
  Connection connection(arguments.value("home"));
  const Json campaigns = get_items(connection, "/campaigns", {{"state", state}}, limit);
  if (arguments.json()) {
    print_json(campaigns);
  } else if (campaigns.empty()) {
    note_line(state.empty() ? "There are no campaigns yet." : "No campaign is " + state + ".");
  } else {
    std::vector<Row> rows = {{"ID", "NAME", "STATE", "PROMPTS", "POOL", "SUBMITTED", "PACE"}};
    for (const Json& item : campaigns) {
      const Campaign campaign(item);
      rows.push_back({campaign.id, shorten(text_of(item, "name"), 40), campaign.state, campaign.tally(),
                      text_of(item, "pools"), local_time(text_of(item, "created_at")), campaign.pace()});
    }
    say("{}", format_table(rows));
  }
  for (const Json& submission : get_items(connection, "/submissions")) {
    const std::string id = text_of(submission, "id");
    std::string standing =
        fmt::format("waits for {}: {} of {}", text_of(submission, "model"), format_bytes(submission.at("bytes_done")),
                    format_bytes(submission.at("bytes_total")));
    if (const std::string waiting = text_of(submission, "waiting"); !waiting.empty()) standing += "; " + waiting;
    if (submission.at("state") == "waiting") standing = "continues at the next run, submit or serve";
    if (submission.at("state") == "failed")
      standing = "failed: " + join_parts(submission.at("error_parts"), word_as_flag);
    note("Submission {} ({}) {}\n  {} cancels it.", id, one_line(text_of(submission, "name")), standing,
         connection.hint("cancel " + id));
  }
  if (const Json aside = get(connection, "/server").at("set_aside"); !aside.empty()) {
    note(
        "These files are set aside, because they were altered or the database does not know them:\n  {}\n"
        "If the database is an older one, put the newer one back. Otherwise they are yours to keep or remove.",
        shorten(join(aside.get<std::vector<std::string>>(), "\n  "), 2000));
  }
}

}  // namespace

CommandSpec list_spec() {
  return {
      .name = "list",
      .summary = "List the campaigns, newest first",
      .options = {{.name = "state",
                   .value = "STATE",
                   .help = "Only campaigns that are active, blocked, paused, done, failed or cancelled",
                   .choices = {"active", "blocked", "paused", "done", "failed", "cancelled"}},
                  {"limit", "N", "Only the newest N"}},
      .examples = {"", "--state active --json"},
      .action = list,
  };
}

}  // namespace promptherd::cli
