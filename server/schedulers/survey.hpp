// What `promptherd init` and `promptherd doctor` know of the schedulers: how to find one, and what it says of its GPUs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"

namespace promptherd {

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
  Json pool_keys = Json::object();  // Values for the scheduler's own keys of a pool.
};

// Runs one of the scheduler's commands and returns its output, in which a site's banner may stand. Throws an Error.
using SchedulerQuery = std::function<std::string(const std::vector<std::string>& command)>;

struct ClusterSurvey {
  std::vector<std::string> programs;  // The scheduler is taken to be there if all of them are in PATH.
  std::string ignored_variables{};    // The prefix of environment variables that would reshape its listings.

  // `with_hidden` asks also for the queues that the scheduler hides from this user.
  std::vector<GpuQueue> (*list_queues)(const SchedulerQuery& query, bool with_hidden) = nullptr;
  std::string why_no_gpus;  // What an empty list shows.

  // Only for a scheduler without queues: makes one of all that were listed. `wanted` is the value of --queue.
  GpuQueue (*merge_queues)(const std::vector<GpuQueue>& queues, const std::string& wanted) = nullptr;

  // The table of queues. `details` gives the cells that follow a queue's name, nodes and GPUs.
  std::vector<std::string> headings;
  std::vector<std::string> (*details)(const GpuQueue& queue) = nullptr;

  // For a new pool: the scheduler's own keys as TOML with comments, and a harmless directive.
  std::string (*pool_lines)(const GpuQueue& queue) = nullptr;
  std::string example_directive;

  // What `doctor` advises when a job is not told which GPU is its own, if the general advice does not apply.
  std::string advice_without_grant{};
  bool transfers_files = false;  // A pool may set shared_filesystem = false.
};

// All but "local".
std::vector<std::string> cluster_scheduler_names();

// Empty for any other name.
const ClusterSurvey& survey_of(const std::string& scheduler);

// The command of a scheduler that submits jobs, if one is in PATH.
std::string find_submit_program();

// The one scheduler whose commands are in PATH. Refuses to guess if there are none or several.
std::string detect_scheduler();

// Runs the real commands. Each has `timeout` to answer.
SchedulerQuery query_within(Duration timeout, const ClusterSurvey& survey);

// "2h" or "90m", as a pool reads it.
std::string whole_units(Duration duration);

// The rest is for the schedulers' own folders.

// The queue's time limit, or "none".
std::string describe_time_limit(const GpuQueue& queue);

// A comment that offers the key gpu_type; empty if the site names no types.
std::string gpu_type_lines(const GpuQueue& queue);

// What starts each line that we asked for, and no banner.
inline constexpr const char* row_mark = "promptherd";

// The fields after the mark, of each line that has `count` of them.
std::vector<std::vector<std::string>> marked_rows(const std::string& output, char separator, std::size_t count);

// 4 for "4", "4.000000" or "4+", and 0 for text that starts with no digit.
std::int64_t leading_number(const std::string& text);

// Empty for a word such as "infinite".
std::optional<Duration> parse_time_limit(const std::string& text);

// Adds it if there is none.
GpuQueue& queue_named(std::vector<GpuQueue>& queues, const std::string& name);

}  // namespace promptherd
