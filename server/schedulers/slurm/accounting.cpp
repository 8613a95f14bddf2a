#include <sstream>

#include "common/base/text.hpp"
#include "server/schedulers/quantity.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
namespace {

std::vector<std::string> columns_of(const std::string& line) {
  std::vector<std::string> columns;
  std::istringstream text(line + "|");
  for (std::string column; std::getline(text, column, '|');) columns.push_back(column);
  return columns;
}

}  // namespace

std::optional<Accounting> read_sacct(std::string_view output, const std::string& name) {
  const std::vector<std::string> keys = split(sacct_format, ',');
  Json fields = Json::object();
  std::optional<double> memory;
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> columns = columns_of(line);
    if (columns.size() != keys.size()) continue;
    Json row;
    for (std::size_t i = 0; i < keys.size(); ++i) row[keys[i]] = columns[i];
    if (row["JobName"] == name) fields = row;
    // Only the job's steps, which follow it, have a size.
    if (!fields.empty()) memory = std::max(memory, read_quantity(row["MaxRSS"]));
  }
  if (fields.empty() || is_one_of(fields.value("State", ""), {"PENDING", "RUNNING", "COMPLETING"})) return std::nullopt;
  return Accounting{.state = fields["State"],
                    .host = fields["NodeList"] == "None assigned" ? "" : fields["NodeList"],
                    .exit_code = read_quantity(fields["ExitCode"]),
                    .wall_seconds = read_quantity(fields["ElapsedRaw"]),
                    .cpu_seconds = read_seconds(fields["TotalCPU"]),
                    .max_memory_bytes = memory,
                    .fields = fields};
}

std::optional<Accounting> read_scontrol(std::string_view output, const std::string& name) {
  const Record job(output);
  if (job["JobName"] != name) return std::nullopt;
  Json fields = Json::object();
  for (const char* key :
       {"JobId", "JobName", "JobState", "Reason", "ExitCode", "RunTime", "NodeList", "TRES", "AllocTRES"}) {
    if (!job[key].empty()) fields[key] = job[key];
  }
  return Accounting{.state = job["JobState"],
                    .host = job["NodeList"],
                    .exit_code = read_quantity(job["ExitCode"]),
                    .wall_seconds = read_seconds(job["RunTime"]),
                    .fields = fields};
}

}  // namespace promptherd::slurm
