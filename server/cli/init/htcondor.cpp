#include <set>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "server/cli/init/survey.hpp"

namespace promptherd::cli {

std::vector<GpuQueue> survey_htcondor(const Ask& ask) {
  // Older versions call the type CUDADeviceName.
  const std::string slots =
      ask({"condor_status", "-constraint", "TotalGPUs > 0", "-af:t", fmt::format("\"{}\"", row_mark), "Machine",
           "TotalGPUs", "GPUs_DeviceName", "CUDADeviceName", "TotalCpus", "TotalMemory", "FileSystemDomain"});
  const std::string our_domain = lower_case(trim(last_lines(ask({"condor_config_val", "FILESYSTEM_DOMAIN"}), 1)));

  std::map<std::string, GpuQueue> by_type;
  std::set<std::string> machines;
  for (const auto& row : marked_rows(slots, '\t', 7)) {
    if (!machines.insert(row[0]).second) continue;  // Each slot repeats its machine's totals.
    std::string type = row[2] != "undefined" ? row[2] : row[3];
    if (type == "undefined") type.clear();
    GpuQueue& group = by_type.try_emplace(type, GpuQueue{.name = row[0], .shared_filesystem = false}).first->second;
    group.shared_filesystem |= lower_case(row[6]) == our_domain;
    group.add_node({{type, leading_number(row[1])}}, leading_number(row[4]), leading_number(row[5]));
  }
  std::vector<GpuQueue> groups;
  for (auto& [type, group] : by_type) {
    if (group.nodes > 1) group.name += fmt::format(" and {} more", group.nodes - 1);
    groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace promptherd::cli
