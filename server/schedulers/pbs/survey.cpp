#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/system/toml.hpp"
#include "server/schedulers/pbs/pbs.hpp"

namespace promptherd::pbs {
namespace {

struct Site {
  std::vector<Record> queues;
  Record server{};
  std::set<std::string> queues_with_own_nodes{};
  std::string gpu_resource{};
  std::vector<Host> hosts{};
};

// Sites tie nodes to queues in three ways: by a node's `queue`, by a partition, or by a label that the queue adds to
// each chunk, such as Qlist.
bool runs_on(const Site& site, const Record& queue, const Record& vnode) {
  const std::string tied_to = vnode.get("queue");
  if (tied_to.empty() ? site.queues_with_own_nodes.contains(queue.name) : tied_to != queue.name) return false;
  if (queue.get("partition") != vnode.get("partition")) return false;
  constexpr std::string_view added = "default_chunk.";
  return std::ranges::all_of(queue.attributes, [&](const auto& attribute) {
    const auto& [key, value] = attribute;
    const bool is_label = key.starts_with(added) && !read_size(value) && value != "False";
    return !is_label || is_listed(value, split(vnode.get("resources_available." + key.substr(added.size())), ','));
  });
}

// The queues with GPUs in which a job may end up. A routing queue passes its jobs on, perhaps in a circle.
std::vector<const Record*> executors_of(const Site& site, const Record& first) {
  std::vector<const Record*> reached = {&first};
  std::vector<const Record*> executors;
  for (std::size_t i = 0; i < reached.size(); ++i) {
    const Record& queue = *reached[i];
    if (queue.get("resources_max." + site.gpu_resource) == "0") continue;
    const auto fits = [&](const Host& host) { return runs_on(site, queue, host.vnode); };
    if (queue.get("queue_type") == "Execution" && std::ranges::any_of(site.hosts, fits)) executors.push_back(&queue);
    for (const std::string& name : split(queue.get("route_destinations"), ',')) {
      const auto next = std::ranges::find(site.queues, name.substr(0, name.find('@')), &Record::name);
      if (next != site.queues.end() && !is_listed(&*next, reached)) reached.push_back(&*next);
    }
  }
  return executors;
}

std::optional<Duration> time_limit_of(const Site& site, const Record& queue,
                                      const std::vector<const Record*>& executors) {
  const auto limit_of = [](const Record& owner) { return parse_time_limit(owner.get("resources_max.walltime")); };
  const Duration usual = limit_of(site.server).value_or(Duration::max());
  Duration longest{};
  for (const Record* executor : executors) longest = std::max(longest, limit_of(*executor).value_or(usual));
  longest = std::min(longest, limit_of(queue).value_or(Duration::max()));
  return longest == Duration::max() ? std::nullopt : std::optional(longest);
}

// A reservation has a queue of its own, named as in R1234.
bool takes_jobs(const Record& queue) {
  const bool is_reservation = queue.name.find_first_of("RSM") == 0 && parse_integer(queue.name.substr(1));
  return !is_reservation && queue.get("from_route_only") != "True";
}

// The GPUs' type, which also goes into the queue's example of a chunk.
std::string note_gpu_type(const Record& vnode, GpuQueue& queue) {
  for (const std::string label : {"gpu_type", "gpu_model", "gpu_name", "gputype"}) {
    std::string type = vnode.get("resources_available." + label);
    if (type.empty()) continue;
    // A list, or a name with spaces, cannot stand in a select statement as it is.
    if (type.find_first_of(" ,:+\"'#$\\") == std::string::npos)
      queue.pool_keys.emplace("chunk", fmt::format("{}={}", label, type));
    return type;
  }
  return "";
}

Site read_site(const SchedulerQuery& query) {
  Site site{.queues = read_records(query({"qstat", "-Q", "-f"}), "Queue: ")};
  for (Record& server : read_records(query({"qstat", "-B", "-f"}), "Server: ")) site.server = std::move(server);
  const std::vector<Record> vnodes = read_records(query({"pbsnodes", "-av"}), "");
  for (const Record& vnode : vnodes) site.queues_with_own_nodes.insert(vnode.get("queue"));
  for (const char* resource : {"ngpus", "ngpu", "gpus", "gpu"}) {
    site.gpu_resource = resource;
    site.hosts = gpu_hosts(vnodes, resource);
    if (!site.hosts.empty()) break;
  }
  return site;
}

std::vector<GpuQueue> list_queues(const SchedulerQuery& query, bool) {
  const Site site = read_site(query);
  const auto is_open = [](const Record* queue) {
    return queue->get("enabled") == "True" && queue->get("started") == "True";
  };
  std::vector<GpuQueue> queues;
  for (const Record& record : site.queues) {
    const std::vector<const Record*> executors = executors_of(site, record);
    if (executors.empty() || !takes_jobs(record)) continue;
    GpuQueue& queue = queue_named(queues, record.name);
    queue.time_limit = time_limit_of(site, record, executors);
    queue.is_open = is_open(&record) && std::ranges::any_of(executors, is_open);
    queue.is_default = record.name == site.server.get("default_queue");
    queue.pool_keys["gpu_resource"] = site.gpu_resource;
    for (const Host& host : site.hosts) {
      if (std::ranges::any_of(executors, [&](const Record* each) { return runs_on(site, *each, host.vnode); }))
        queue.add_node({{note_gpu_type(host.vnode, queue), host.gpus}}, host.cpus, host.memory_mib);
    }
  }
  return queues;
}

std::string pool_lines(const GpuQueue& queue) {
  std::string lines = fmt::format("# The resource that counts GPUs.\ngpu_resource = {}\n",
                                  toml_string(queue.pool_keys.at("gpu_resource")));
  if (queue.pool_keys.contains("chunk"))
    lines +=
        fmt::format("# Without a type, jobs take any GPU.\n# chunk = {}\n", toml_string(queue.pool_keys.at("chunk")));
  return lines;
}

}  // namespace

ClusterSurvey survey() {
  // Grid Engine has a qsub too. Torque and Slurm's wrappers for it have pbsnodes as well, but no pbs_rstat.
  return {.programs = {"qsub", "pbs_rstat"},
          .list_queues = list_queues,
          .why_no_gpus = "no queue has a node with resources_available.ngpus (see `pbsnodes -av`)",
          .headings = {"QUEUE", "NODES", "GPUS", "TIME LIMIT"},
          .details = [](const GpuQueue& queue) { return std::vector{describe_time_limit(queue)}; },
          .pool_lines = pool_lines,
          .example_directive = "-P lab",
          .advice_without_grant =
              "this PBS only counts GPUs, and the worker needs libnvidia-ml.so.1 to find a free one. Ask the site to "
              "enable the devices of its cgroups hook, or export "
              "CUDA_VISIBLE_DEVICES in setup the way the site advises. Until then set max_jobs = 1."};
}

}  // namespace promptherd::pbs
