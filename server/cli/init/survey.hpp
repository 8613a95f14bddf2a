// What a scheduler says of its GPUs. Each scheduler has a file of its name, which only translates.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"

namespace promptherd::cli {

// A Slurm partition, a Grid Engine queue, or the HTCondor machines with one type of GPU.
struct GpuQueue {
  // Counts a node's GPUs, and what it has for each of them. `cpus` and `memory_mib` are 0 if unknown.
  void add_node(const std::map<std::string, std::int64_t>& node_gpus, std::int64_t cpus, std::int64_t memory_mib);

  std::int64_t gpu_count() const;

  std::string name;
  std::map<std::string, std::int64_t> gpus{};  // By type, which is empty where the site gives none.
  int nodes = 0;
  std::optional<Duration> time_limit{};
  std::int64_t cpus_per_gpu = 0;  // On the node that has the least; 0 if unknown.
  std::int64_t memory_mib_per_gpu = 0;
  bool is_open = true;
  bool is_default = false;
  std::string gpu_resource{};     // Grid Engine's complex.
  bool shared_filesystem = true;  // False if HTCondor puts none of the machines in this host's domain.
};

// Runs one of the scheduler's commands and returns its output, in which a site's banner may stand. Throws an Error.
using Ask = std::function<std::string(const std::vector<std::string>& command)>;

// Asks the real commands. Each has `timeout` to answer.
Ask ask_within(Duration timeout);

// The one scheduler whose commands are in PATH. Refuses to guess if there are none or several.
std::string detect_scheduler();

// `with_hidden` adds the partitions that Slurm hides from this user.
std::vector<GpuQueue> survey_slurm(const Ask& ask, bool with_hidden);

// Grid Engine tells only how many GPUs are free, unless it is asked about each host in turn.
std::vector<GpuQueue> survey_gridengine(const Ask& ask);

std::vector<GpuQueue> survey_htcondor(const Ask& ask);

// For the files of the schedulers.

// What starts each line that we asked for, and no banner.
inline constexpr const char* row_mark = "promptherd";

// The fields after the mark, of each line that has `count` of them.
std::vector<std::vector<std::string>> marked_rows(const std::string& output, char separator, std::size_t count);

// 4 for "4", "4.000000" or "4+", and 0 for text that starts with no digit.
std::int64_t leading_number(const std::string& text);

// "[[[DAYS-]HOURS:]MINUTES:]SECONDS", with "-" or ":" after the days. Empty for a word such as "infinite".
std::optional<Duration> parse_time_limit(const std::string& text);

// Adds it if there is none.
GpuQueue& queue_named(std::vector<GpuQueue>& queues, const std::string& name);

}  // namespace promptherd::cli
