#include <set>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "server/schedulers/htcondor/htcondor.hpp"

namespace promptherd::htcondor {
namespace {

bool shares_files(const GpuQueue& machines) { return machines.pool_keys.value("shared_filesystem", false); }

// HTCondor has no queues, so its machines are grouped by their type of GPU.
std::vector<GpuQueue> list_machines(const SchedulerQuery& query, bool) {
  // Older versions call the type CUDADeviceName.
  const std::string slots =
      query({"condor_status", "-constraint", "TotalGPUs > 0", "-af:t", fmt::format("\"{}\"", row_mark), "Machine",
             "TotalGPUs", "GPUs_DeviceName", "CUDADeviceName", "TotalCpus", "TotalMemory", "FileSystemDomain"});
  const std::string our_domain = lower_case(trim(last_lines(query({"condor_config_val", "FILESYSTEM_DOMAIN"}), 1)));

  std::map<std::string, GpuQueue> by_type;
  std::set<std::string> machines;
  for (const auto& row : marked_rows(slots, '\t', 7)) {
    if (!machines.insert(row[0]).second) continue;  // Each slot repeats its machine's totals.
    std::string type = row[2] != "undefined" ? row[2] : row[3];
    if (type == "undefined") type.clear();
    GpuQueue& group = by_type.try_emplace(type, GpuQueue{.name = row[0]}).first->second;
    if (lower_case(row[6]) == our_domain) group.pool_keys["shared_filesystem"] = true;
    group.add_node({{type, leading_number(row[1])}}, leading_number(row[4]), leading_number(row[5]));
  }
  std::vector<GpuQueue> groups;
  for (auto& [type, group] : by_type) {
    if (group.nodes > 1) group.name += fmt::format(" and {} more", group.nodes - 1);
    groups.push_back(std::move(group));
  }
  return groups;
}

GpuQueue all_machines(const std::vector<GpuQueue>& groups, const std::string& schedd) {
  GpuQueue all{.name = schedd};
  for (const GpuQueue& group : groups) {
    all.add_node({{"", 1}}, group.cpus_per_gpu, group.memory_mib_per_gpu);
    all.gpus.insert(group.gpus.begin(), group.gpus.end());
    all.pool_keys.update(group.pool_keys);
  }
  return all;
}

std::string pool_lines(const GpuQueue& machines) {
  return fmt::format(
      "{}# Whether the nodes see this host's files; HTCondor's FileSystemDomain says that they do{}. If not, the\n"
      "# programs and the model travel with each job.\nshared_filesystem = {}\n",
      gpu_type_lines(machines), shares_files(machines) ? "" : " not", shares_files(machines));
}

}  // namespace

ClusterSurvey survey() {
  return {.programs = {"condor_submit"},
          .list_queues = list_machines,
          .why_no_gpus = "no machine that `condor_status` lists has TotalGPUs",
          .merge_queues = all_machines,
          .headings = {"MACHINES", "NODES", "GPUS", "SHARED FILES"},
          .details = [](const GpuQueue& group) { return std::vector<std::string>{shares_files(group) ? "yes" : "no"}; },
          .pool_lines = pool_lines,
          .example_directive = "+testJob = True",
          .transfers_files = true};
}

}  // namespace promptherd::htcondor
