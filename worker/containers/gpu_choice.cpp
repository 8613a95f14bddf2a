#include "worker/containers/gpu_choice.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/process.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {
namespace {

bool is_uuid(std::string_view name) { return name.starts_with("GPU-") || name.starts_with("MIG-"); }

std::vector<std::string> list_in(const Environment& job, const std::string& name) {
  return split(variable(job, name).value_or(""), ',');
}

std::map<std::string, std::string> uuids_by_index(const std::string& listing) {
  std::map<std::string, std::string> uuids;
  for (const std::string& line : split(listing, '\n')) {
    const std::vector<std::string> fields = split(line, ',');
    if (fields.size() == 2 && is_uuid(trim(fields[1]))) uuids.emplace(trim(fields[0]), trim(fields[1]));
  }
  return uuids;
}

// Some sites confine a job to its GPUs, or name them for containers alone.
std::vector<std::string> infer_grant(int count, int asked, const std::map<std::string, std::string>& uuids,
                                     const Environment& job) {
  std::vector<std::string> named = list_in(job, "NVIDIA_VISIBLE_DEVICES");
  if (named.empty() || !(is_uuid(named[0]) || parse_integer(named[0])))
    named = std::ssize(uuids) <= asked ? names_of(uuids, [](const auto& each) { return each.second; })
                                       : std::vector<std::string>();
  if (std::ssize(named) >= count) return {named.begin(), named.begin() + count};
  refuse(R"(nothing says which GPU is this job's: {} is not set. Set it in the pool's setup, or set device = "cpu".)",
         grant_variable);
}

// Slurm lists the node's numbers for the job's GPUs, in the same order.
std::string number_on_node(const std::string& gpu, const Environment& job) {
  const std::vector<std::string> ours = list_in(job, grant_variable);
  const std::vector<std::string> nodes = list_in(job, "SLURM_JOB_GPUS");
  const auto place = static_cast<std::size_t>(std::ranges::find(ours, gpu) - ours.begin());
  return nodes.size() == ours.size() && place < nodes.size() ? nodes[place] : gpu;
}

}  // namespace

std::string list_gpus(const Environment& job) {
  try {
    const CommandResult result =
        run_command({{"nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"}, job}, 1min);
    return result.success() ? result.output : "";
  } catch (const Error&) {
    return "";
  }
}

GpuChoice choose_gpus(std::vector<std::string> granted, int asked, const std::string& listing, const Environment& job,
                      int count) {
  const std::map<std::string, std::string> uuids = uuids_by_index(listing);
  if (granted.empty()) granted = infer_grant(count, asked, uuids, job);
  GpuChoice choice;
  for (std::size_t place = 0; place < granted.size(); ++place) {
    const std::string& given = granted[place];
    // HTCondor gives only the start of a UUID.
    const auto listed = std::ranges::find_if(
        uuids, [&](const auto& each) { return each.first == given || each.second.starts_with(given); });
    const std::string& gpu = listed == uuids.end() ? given : listed->second;
    const std::string comma = place == 0 ? "" : ",";
    choice.in_job += comma + gpu;
    choice.on_node += comma + (is_uuid(gpu) ? gpu : number_on_node(gpu, job));
    choice.inside += comma + (is_uuid(gpu) ? gpu : std::to_string(place));
  }
  return choice;
}

}  // namespace promptherd::worker
