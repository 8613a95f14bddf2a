#include <algorithm>

#include "common/base/text.hpp"
#include "server/cli/campaigns/lookup.hpp"
#include "server/cli/commands/commands.hpp"
#include "server/cli/show/output.hpp"
#include "server/cli/show/table.hpp"

namespace promptherd::cli {
namespace {

constexpr std::int64_t rows_by_default = 30;

Row row_of(const Json& job) {
  const std::string reason = text_of(job, "reason");
  return {text_of(job, "id"),
          text_of(job, "pool"),
          text_of(job, "scheduler_id"),
          text_of(job, "state"),
          text_of(job, "hosts"),
          text_of(job, "loads"),
          text_of(job, "prompts"),
          local_time(text_of(job, "created_at")),
          shorten(reason.substr(0, reason.find('\n')), 100)};
}

int jobs(const Arguments& arguments) {
  Query query = {
      {"state", arguments.choice("state", {"live", "submitting", "queued", "running", "done", "failed", "cancelled"})},
      {"pool", arguments.value("pool")}};
  const auto limit = arguments.integer("limit", 1, 1'000'000'000);
  Connection connection(arguments.value("home"));
  if (!arguments.operand.empty()) query["campaign"] = campaign_to_read(connection, arguments.operand).id;
  if (arguments.json()) {
    print_json(get_items(connection, "/jobs", query, limit.value_or(no_limit)));
    return 0;
  }

  Json found = get_items(connection, "/jobs", query, limit.value_or(rows_by_default + 1));
  if (found.empty()) {
    const bool filtered = std::ranges::any_of(query, [](const auto& filter) { return !filter.second.empty(); });
    note_line(filtered ? "No job matches." : "There are no jobs yet.");
    return 0;
  }
  const bool cut = !limit && std::ssize(found) > rows_by_default;
  if (cut) found.erase(found.size() - 1);
  std::vector<Row> rows = {{"ID", "POOL", "SCHEDULER ID", "STATE", "HOST", "LOADS", "PROMPTS", "SUBMITTED", "REASON"}};
  for (const Json& job : found) rows.push_back(row_of(job));
  say("{}", format_table(rows));
  if (cut) note("These are the newest {}. --limit N shows more.", rows_by_default);
  return 0;
}

}  // namespace

CommandSpec jobs_spec() {
  return {
      .name = "jobs",
      .operand = "[CAMPAIGN]",
      .summary = "List the scheduler jobs, newest first",
      .details = "With CAMPAIGN, only those that were handed some of its prompts.",
      .options = {{"state", "STATE", "live, submitting, queued, running, done, failed or cancelled"},
                  {"pool", "NAME", "Only those of this pool"},
                  {"limit", "N", "Only the newest N (default: 30, and all with --json)"}},
      .examples = {"--state live", "c3"},
      .action = jobs,
  };
}

}  // namespace promptherd::cli
