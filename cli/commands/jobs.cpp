#include <algorithm>

#include "cli/campaigns/lookup.hpp"
#include "cli/commands/commands.hpp"
#include "cli/show/output.hpp"
#include "cli/show/table.hpp"
#include "cli/show/usage.hpp"
#include "common/base/text.hpp"
#include "common/wire/ids.hpp"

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
          brief_energy(job),
          local_time(text_of(job, "created_at")),
          shorten(reason.substr(0, reason.find('\n')), 100)};
}

std::vector<Row> accounting_of(const Json& job) {
  const Json* accounting = find_member(job, "accounting");
  if (accounting == nullptr) return {};
  const auto time = [&](const char* key) {
    const Json* seconds = find_member(*accounting, key);
    return seconds == nullptr ? "" : format_duration(Duration(std::llround(seconds->get<double>() * 1000)));
  };
  const Json* memory = find_member(*accounting, "max_memory_bytes");
  std::vector<Row> rows = {{"Accounted as", text_of(*accounting, "state")},
                           {"Exit code", text_of(*accounting, "exit_code")},
                           {"Wall time", time("wall_seconds")},
                           {"CPU time", time("cpu_seconds")},
                           {"Peak memory", memory == nullptr ? "" : format_bytes(memory->get<std::int64_t>())}};
  for (const auto& figure : accounting->at("gpu").items()) rows.push_back({figure.key(), dump_json(figure.value())});
  return rows;
}

void show_job(const Arguments& arguments) {
  Connection connection(arguments.value("home"));
  const Json job = get(connection, "/jobs/" + arguments.operand);
  if (arguments.json()) {
    print_json(job);
    return;
  }
  std::vector<Row> rows = {{"Job", fmt::format("{} ({})", text_of(job, "id"), text_of(job, "name"))},
                           {"Pool", text_of(job, "pool")},
                           {"Scheduler", fmt::format("{} {} {}", text_of(job, "scheduler"),
                                                     text_of(job, "scheduler_id"), text_of(job, "cluster"))},
                           {"State", text_of(job, "state")},
                           {"Reason", text_of(job, "reason")},
                           {"Host", text_of(job, "hosts")},
                           {"Avoids", text_of(job, "excluded_hosts")},
                           {"Loads", text_of(job, "loads")},
                           {"Prompts", text_of(job, "prompts")},
                           {"Submitted", local_time(text_of(job, "created_at"))}};
  std::ranges::copy(job_usage_rows(job), std::back_inserter(rows));
  std::ranges::copy(accounting_of(job), std::back_inserter(rows));
  std::erase_if(rows, [](const Row& row) { return row[1].empty(); });
  say("{}", format_table(rows));
  for (const Json& gpu : job.value("gpus", Json::array())) say("\n{}", describe_gpu(gpu));
  say("\n{} shows its log, and with --script what was submitted.", connection.hint("logs " + arguments.operand));
}

void show_jobs(const Arguments& arguments) {
  Query query = {{"state", arguments.value("state")}, {"pool", arguments.value("pool")}};
  const auto limit = arguments.integer("limit", 1, 1'000'000'000);
  Connection connection(arguments.value("home"));
  if (!arguments.operand.empty()) query["campaign"] = campaign_to_read(connection, arguments.operand).id;
  if (arguments.json()) {
    print_json(get_items(connection, "/jobs", query, limit.value_or(no_limit)));
    return;
  }

  Json found = get_items(connection, "/jobs", query, limit.value_or(rows_by_default + 1));
  if (found.empty()) {
    const bool filtered = std::ranges::any_of(query, [](const auto& filter) { return !filter.second.empty(); });
    note_line(filtered ? "No job matches." : "There are no jobs yet.");
    return;
  }
  const bool cut = !limit && std::ssize(found) > rows_by_default;
  if (cut) found.erase(found.size() - 1);
  std::vector<Row> rows = {
      {"ID", "POOL", "SCHEDULER ID", "STATE", "HOST", "LOADS", "PROMPTS", "ENERGY", "SUBMITTED", "REASON"}};
  for (const Json& job : found) rows.push_back(row_of(job));
  say("{}", format_table(rows));
  if (cut) note("These are the newest {}. --limit N shows more.", rows_by_default);
}

void jobs(const Arguments& arguments) {
  parse_label('j', arguments.operand) ? show_job(arguments) : show_jobs(arguments);
}

}  // namespace

CommandSpec jobs_spec() {
  return {
      .name = "jobs",
      .operand = "[JOB|CAMPAIGN]",
      .summary = "List the scheduler jobs, newest first",
      .details =
          "With CAMPAIGN, it lists the jobs that worked on it. With JOB, such as j7, it shows that job's GPUs and "
          "accounting.",
      .options = {{.name = "state",
                   .value = "STATE",
                   .help =
                       "Only jobs that are live (not ended), submitting, queued, running, done, failed or cancelled",
                   .choices = {"live", "submitting", "queued", "running", "done", "failed", "cancelled"}},
                  {"pool", "NAME", "Only the jobs of this pool"},
                  {"limit", "N", "Only the newest N (default: 30, and all with --json)"}},
      .examples = {"--state live", "c3", "j7"},
      .action = jobs,
  };
}

}  // namespace promptherd::cli
