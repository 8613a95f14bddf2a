#include <fmt/format.h>

#include "common/base/text.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
namespace {

// Reads "gpu:4" or "gpu:a100:4(S:0,1),gpu:1g.10gb:7,shard:8".
std::map<std::string, std::int64_t> gpus_in(const std::string& gres) {
  std::map<std::string, std::int64_t> gpus;
  for (const std::string& entry : split(gres, ',')) {
    const std::vector<std::string> parts = split(entry.substr(0, entry.find('(')), ':');
    if (parts.size() < 2 || parts.front() != "gpu" || leading_number(parts.back()) == 0) continue;
    const bool has_type = parts.size() > 2 && parts[1] != "no_consume";
    gpus[has_type ? parts[1] : ""] += leading_number(parts.back());
  }
  return gpus;
}

std::vector<GpuQueue> list_partitions(const SchedulerQuery& query, bool with_hidden) {
  std::vector<std::string> command = {"sinfo", "--noheader", "--Node",
                                      fmt::format("--format={}|%P|%a|%l|%G|%c|%m|%N", row_mark)};
  if (with_hidden) command.emplace_back("--all");
  std::vector<GpuQueue> queues;
  for (const auto& row : marked_rows(query(command), '|', 7)) {
    const auto gpus = gpus_in(row[3]);
    if (gpus.empty()) continue;
    const bool is_default = row[0].ends_with('*');
    GpuQueue& queue = queue_named(queues, row[0].substr(0, row[0].size() - (is_default ? 1 : 0)));
    queue.is_default = is_default;
    queue.is_open = row[1] == "up";
    queue.time_limit = parse_time_limit(row[2]);
    queue.add_node(gpus, leading_number(row[4]), leading_number(row[5]));
  }
  return queues;
}

}  // namespace

ClusterSurvey survey() {
  return {.programs = {"sbatch"},
          .ignored_variables = "SINFO_",
          .list_queues = list_partitions,
          .why_no_gpus = "no partition that `sinfo -o '%P %G'` lists has a gpu resource",
          .headings = {"PARTITION", "NODES", "GPUS", "TIME LIMIT"},
          .details = [](const GpuQueue& queue) { return std::vector{describe_time_limit(queue)}; },
          .pool_lines = gpu_type_lines,
          .example_directive = "--exclude=node7"};
}

}  // namespace promptherd::slurm
