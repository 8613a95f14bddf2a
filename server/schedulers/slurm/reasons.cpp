// Which of Slurm's reasons for a pending job no waiting will clear. src/common/job_state_reason.c names them all.
#include <algorithm>

#include "common/base/text.hpp"
#include "server/schedulers/quantity.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
namespace {

// Limits on a user, an account or a group clear as their other jobs end. Those on one job never do.
bool is_limit_on_one_job(const std::string& reason, std::string_view owner) {
  return reason.starts_with(owner) && mentions(reason, {"PerJob", "PerNode"});
}

// The settings of a partition that can bring the reason about: none if it is the job's own, and empty if it may clear.
// For some, Slurm shows a sentence in place of the name, with spaces or with underscores.
std::optional<std::vector<std::string>> settings_behind(std::string_view shown) {
  using Keys = std::vector<std::string>;
  const std::string reason = replace_all(shown, " ", "_");
  if (is_one_of(reason, {"InvalidAccount", "InvalidQOS", "DependencyNeverSatisfied", "ReservationDeleted",
                         "ReservationInvalid", "JobHoldMaxRequeue", "BurstBufferOperation"}) ||
      reason.ends_with("requeued_held") || is_limit_on_one_job(reason, "AssocMax")) {
    return Keys();
  }
  if (is_limit_on_one_job(reason, "QOSMax") || reason.starts_with("QOSMin")) return Keys{"QoS"};
  if (reason == "PartitionTimeLimit") return Keys{"MaxTime"};
  if (reason == "PartitionNodeLimit") return Keys{"MinNodes", "MaxNodes"};
  if (reason == "MaxMemPerLimit") return Keys{"MaxMemPerNode", "MaxMemPerCPU", "MaxCPUsPerNode"};
  if (reason == "BadConstraints") return Keys{"Nodes", "MaxCPUsPerNode"};
  if (reason == "AccountNotAllowed" || reason.starts_with("Job's_account_not"))
    return Keys{"AllowAccounts", "DenyAccounts"};
  if (reason == "QOSNotAllowed" || reason.starts_with("Job's_QOS_not")) return Keys{"AllowQos", "DenyQos"};
  if (contains(reason, "not_in_group_permitted")) return Keys{"AllowGroups"};
  if (reason != "PartitionConfig") return std::nullopt;
  return Keys{"Nodes",        "MinNodes",    "MaxNodes",      "MaxCPUsPerNode", "MaxMemPerNode",
              "MaxMemPerCPU", "AllowGroups", "AllowAccounts", "DenyAccounts",   "AllowQos",
              "DenyQos",      "RootOnly",    "ReqResv"};
}

bool is_too_long_for(const Record& partition, const std::string& time) {
  const auto asked = read_seconds(time);
  const auto limit = read_seconds(partition["MaxTime"]);
  return limit && (asked ? *asked > *limit : time == "UNLIMITED");
}

}  // namespace

Record::Record(std::string_view text) {
  for (const std::string& word : split(replace_all(text, "\n", " "), ' ')) {
    if (const std::size_t sign = word.find('='); sign != std::string::npos)
      fields_.emplace(word.substr(0, sign), word.substr(sign + 1));
  }
}

std::string Record::operator[](const std::string& key) const {
  const auto found = fields_.find(key);
  return found == fields_.end() || found->second == "(null)" ? "" : found->second;
}

bool may_be_final(std::string_view reason) { return settings_behind(reason).has_value(); }

bool can_never_start(const Record& job, std::string_view all_partitions) {
  const auto keys = settings_behind(job["Reason"]);
  if (!keys) return false;
  if (keys->empty()) return true;
  const std::vector<std::string> names = split(job["Partition"], ',');
  std::vector<Record> partitions;
  for (const std::string& line : split(all_partitions, '\n')) {
    if (Record partition(line); is_listed(partition["PartitionName"], names))
      partitions.push_back(std::move(partition));
  }
  // Of a partition that we may not see, there is only the job's word.
  if (partitions.size() < names.size()) return names.size() == 1;
  // The backfill scheduler starts a job for as little as its TimeMin, whatever the main one says of its TimeLimit.
  const std::string shortest = job[read_seconds(job["TimeMin"]) ? "TimeMin" : "TimeLimit"];
  if (std::ranges::all_of(partitions, [&](const Record& each) { return is_too_long_for(each, shortest); })) return true;
  if (job["Reason"] == "PartitionTimeLimit") return false;
  // Until a scheduler has looked at the job, PartitionConfig also stands for a time limit or a partition that is down.
  const auto may_pass = [&](const Record& each) {
    return each["State"] != "UP" || is_too_long_for(each, job["TimeLimit"]);
  };
  if (job["Reason"] == "PartitionConfig" && std::ranges::any_of(partitions, may_pass)) return false;
  // The reason is that of whichever partition Slurm tried last. It holds for those that are set up alike.
  return std::ranges::all_of(partitions, [&](const Record& each) {
    return std::ranges::all_of(*keys, [&](const std::string& key) { return each[key] == partitions.front()[key]; });
  });
}

}  // namespace promptherd::slurm
