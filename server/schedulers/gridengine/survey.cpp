#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/text.hpp"
#include "common/system/toml.hpp"
#include "server/schedulers/gridengine/gridengine.hpp"

namespace promptherd::gridengine {
namespace {

// Sites name their complexes as they like, so they are told by "gpu" in the name, and by their type.
struct GpuComplexes {
  std::vector<std::string> counts;  // The likeliest first.
  std::vector<std::string> types;
};

// A queue on one host.
struct Instance {
  std::string queue;
  std::string state{};
  std::map<std::string, std::string> resources{};
};

GpuComplexes read_complexes(const std::string& listing) {
  GpuComplexes complexes;
  for (const std::string& line : split(replace_all(listing, "\t", " "), '\n')) {
    // Name, shortcut, type, relation, requestable, consumable, default and urgency.
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() < 8 || words[0].starts_with('#')) continue;
    const std::string name = lower_case(words[0]);
    if (!contains(name, "gpu") || contains(name, "mem")) continue;
    const std::string& type = words[2];
    if ((type == "RSMAP" || type == "INT" || type == "DOUBLE") && words[4] != "NO" && words[5] != "NO") {
      // An RSMAP also says which GPU a job gets.
      complexes.counts.insert(type == "RSMAP" ? complexes.counts.begin() : complexes.counts.end(), words[0]);
    } else if (type.ends_with("STRING") && (contains(name, "type") || contains(name, "model"))) {
      complexes.types.push_back(words[0]);
    }
  }
  return complexes;
}

std::string between(std::string_view line, std::string_view before, char after) {
  line.remove_prefix(line.find(before) + before.size());
  return std::string(line.substr(0, line.find(after)));
}

// qstat writes one element on each line. Its plain listing would cut long names.
std::vector<Instance> read_instances(const std::string& xml) {
  std::vector<Instance> instances;
  bool in_job = false;
  for (const std::string& text : split(xml, '\n')) {
    const std::string_view line = trim(text);
    if (line.starts_with("<job_list") || line.starts_with("</job_list")) in_job = line[1] != '/';
    if (in_job) continue;
    if (line.starts_with("<name>")) instances.push_back({.queue = between(line, ">", '@')});
    if (instances.empty()) continue;
    if (line.starts_with("<state>")) instances.back().state = between(line, ">", '<');
    if (line.starts_with("<resource name=\"") && contains(line, ">")) {
      instances.back().resources[between(line, "\"", '"')] = between(line, ">", '<');
    }
  }
  return instances;
}

// The first of `names` that the instance has, or an empty one.
std::string first_of(const std::vector<std::string>& names, const Instance& instance) {
  const auto found = std::ranges::find_if(names, [&](const auto& name) { return instance.resources.contains(name); });
  return found == names.end() ? "" : *found;
}

// Grid Engine tells only how many GPUs are free, unless it is asked about each host in turn.
std::vector<GpuQueue> list_queues(const SchedulerQuery& query, bool) {
  const GpuComplexes complexes = read_complexes(query({"qconf", "-sc"}));
  if (complexes.counts.empty()) return {};
  std::vector<std::string> wanted = complexes.counts;
  wanted.insert(wanted.end(), complexes.types.begin(), complexes.types.end());

  std::vector<GpuQueue> queues;
  const std::string xml = query({"qstat", "-f", "-xml", "-F", fmt::format("{},h_rt", fmt::join(wanted, ","))});
  for (Instance& instance : read_instances(xml)) {
    const std::string resource = first_of(complexes.counts, instance);
    if (resource.empty()) continue;
    const std::string type = instance.resources[first_of(complexes.types, instance)];
    GpuQueue& queue = queue_named(queues, instance.queue);
    // Disabled, in error or out of reach. A load alarm passes by itself.
    const bool is_open = instance.state.find_first_of("dEu") == std::string::npos;
    queue.is_open = is_open || (queue.nodes > 0 && queue.is_open);
    queue.pool_keys.emplace("gpu_resource", resource);
    const auto limit = parse_time_limit(instance.resources["h_rt"]);
    if (limit && (!queue.time_limit || limit < queue.time_limit)) queue.time_limit = limit;
    queue.add_node({{type, leading_number(instance.resources[resource])}}, 0, 0);
  }
  return queues;
}

std::vector<std::string> details(const GpuQueue& queue) {
  return {describe_time_limit(queue), queue.pool_keys.at("gpu_resource").get<std::string>()};
}

std::string pool_lines(const GpuQueue& queue) {
  return fmt::format(
      "# The complex that counts GPUs.\ngpu_resource = {}\n"
      "# parallel_environment = \"smp\"    # Several CPUs need one: `qconf -spl`.\n",
      toml_string(queue.pool_keys.at("gpu_resource")));
}

}  // namespace

ClusterSurvey survey() {
  return {.programs = {"qsub", "qconf"},  // PBS has a qsub too, and so do Slurm's wrappers for it.
          .list_queues = list_queues,
          .why_no_gpus = "no queue has a consumable complex with 'gpu' in its name (see `qconf -sc`)",
          .headings = {"QUEUE", "NODES", "FREE GPUS", "TIME LIMIT", "COMPLEX"},
          .details = details,
          .pool_lines = pool_lines,
          .example_directive = "-P lab",
          .advice_without_grant =
              "this Grid Engine only counts GPUs, and the worker needs libnvidia-ml.so.1 to find a free one. Ask the "
              "site for an RSMAP complex or a prolog that names them, or "
              "export CUDA_VISIBLE_DEVICES in setup the way the site advises. Until then set max_jobs = 1."};
}

}  // namespace promptherd::gridengine
