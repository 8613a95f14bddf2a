#include "server/cli/init/draft.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/cli/init/pool_file.hpp"
#include "server/cli/show/table.hpp"

namespace promptherd::cli {
namespace {

using namespace std::chrono_literals;

// Enough for a model of about 7 billion parameters, and short enough to be backfilled.
constexpr std::int64_t usual_cpus = 4;
constexpr std::int64_t usual_memory_gib = 32;
constexpr Duration usual_walltime = 2h;

// "2h" or "90m", as a pool reads it.
std::string whole_units(Duration duration) {
  if (duration % 1h == 0s) return fmt::format("{}h", duration / 1h);
  if (duration % 1min == 0s) return fmt::format("{}m", duration / 1min);
  return fmt::format("{}s", duration / 1s);
}

std::string describe_gpus(const GpuQueue& queue) {
  std::vector<std::string> parts;
  parts.reserve(queue.gpus.size());
  for (const auto& [type, count] : queue.gpus) {
    parts.push_back(type.empty() ? std::to_string(count) : fmt::format("{} x {}", count, type));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

[[noreturn]] void refuse_no_gpus(const std::string& scheduler) {
  const std::map<std::string, std::string> evidence = {
      {"slurm", "no partition that `sinfo -o '%P %G'` lists has a gpu resource"},
      {"gridengine", "no queue has a consumable complex with 'gpu' in its name (see `qconf -sc`)"},
      {"htcondor", "no machine that `condor_status` lists has TotalGPUs"}};
  refuse(
      "found no GPUs: {}. Ask the site how jobs get them, and write the pool as docs/configuration.md shows; "
      "with gpus = 0 it computes on CPUs.",
      evidence.at(scheduler));
}

GpuQueue all_machines(const std::vector<GpuQueue>& groups, const std::string& schedd) {
  GpuQueue all{.name = schedd, .shared_filesystem = std::ranges::any_of(groups, &GpuQueue::shared_filesystem)};
  for (const GpuQueue& group : groups) {
    all.add_node({{"", 1}}, group.cpus_per_gpu, group.memory_mib_per_gpu);
    all.gpus.insert(group.gpus.begin(), group.gpus.end());
  }
  return all;
}

// HTCondor's types read "NVIDIA A100 80GB PCIe", and a pool matches a part of one.
std::string model_in(const std::string& type) {
  for (const std::string& word : split(type, ' ')) {
    if (word.find_first_of("0123456789") != std::string::npos) return word;
  }
  return type.substr(type.rfind(' ') + 1);
}

std::string place_lines(const std::string& scheduler, const GpuQueue& queue) {
  std::string text;
  if (!queue.name.empty()) text += fmt::format("queue = {}\n", toml_string(queue.name));
  if (scheduler == "gridengine") {
    text += fmt::format("# The complex that counts GPUs.\ngpu_resource = {}\n", toml_string(queue.gpu_resource));
  } else if (const std::string& type = queue.gpus.rbegin()->first; !type.empty()) {
    text += fmt::format("# Without a type, jobs take any GPU.\n# gpu_type = {}\n", toml_string(model_in(type)));
  }
  if (scheduler == "htcondor") {
    text += fmt::format(
        "# Whether the nodes see this host's files; HTCondor's FileSystemDomain says that they do{}. If not, the\n"
        "# programs and the model travel with each job.\nshared_filesystem = {}\n",
        queue.shared_filesystem ? "" : " not", queue.shared_filesystem);
  }
  return text;
}

std::string resource_lines(const std::string& scheduler, const GpuQueue& queue) {
  // A line is left as a comment where the scheduler did not say what its nodes have.
  const auto setting = [](std::int64_t available, std::int64_t usual, std::string_view key, std::string_view quote,
                          std::string_view unit) {
    return fmt::format("{}{} = {}{}{}{}\n", available > 0 ? "" : "# ", key, quote,
                       available > 0 ? std::min(available, usual) : usual, unit, quote);
  };
  std::string text = "# For each job. Every GPU gets an engine of its own.\ngpus = 1\n";
  text += setting(queue.cpus_per_gpu, usual_cpus, "cpus", "", "");
  if (scheduler == "gridengine") text += "# parallel_environment = \"smp\"    # Several CPUs need one: `qconf -spl`.\n";
  text += setting(queue.memory_mib_per_gpu / 1024, usual_memory_gib, "memory", "\"", "G");
  text += "# A job that reaches its wall time is replaced, and no prompt is lost.";
  if (queue.time_limit) text += fmt::format(" The queue allows {}.", whole_units(*queue.time_limit));
  return text + fmt::format("\nwalltime = \"{}\"\n",
                            whole_units(std::min(usual_walltime, queue.time_limit.value_or(usual_walltime))));
}

}  // namespace

std::string describe_queues(const std::string& scheduler, const std::vector<GpuQueue>& queues) {
  const std::map<std::string, Row> headings = {{"slurm", {"PARTITION", "NODES", "GPUS", "TIME LIMIT"}},
                                               {"gridengine", {"QUEUE", "NODES", "FREE GPUS", "TIME LIMIT", "COMPLEX"}},
                                               {"htcondor", {"MACHINES", "NODES", "GPUS", "SHARED FILES"}}};
  std::vector<Row> rows = {headings.at(scheduler)};
  for (const GpuQueue& queue : queues) {
    const std::string limit = queue.time_limit ? whole_units(*queue.time_limit) : "none";
    const std::string shared = queue.shared_filesystem ? "yes" : "no";
    rows.push_back({queue.name + (queue.is_open ? "" : " (closed)"), std::to_string(queue.nodes), describe_gpus(queue),
                    scheduler == "htcondor" ? shared : limit, queue.gpu_resource});
  }
  return format_table(rows);
}

GpuQueue choose_queue(const std::string& scheduler, const std::vector<GpuQueue>& queues, const std::string& wanted) {
  if (queues.empty()) refuse_no_gpus(scheduler);
  if (scheduler == "htcondor") return all_machines(queues, wanted);
  if (wanted.empty()) {
    return *std::ranges::max_element(queues, {}, [](const GpuQueue& queue) {
      // Sites keep queues of half an hour or so for debugging.
      const bool is_roomy = queue.time_limit.value_or(usual_walltime) >= usual_walltime;
      return std::tuple(queue.is_open, is_roomy, contains(lower_case(queue.name), "gpu"), queue.is_default,
                        queue.gpu_count());
    });
  }
  std::vector<std::string> names;
  for (const GpuQueue& queue : queues) {
    if (queue.name == wanted) return queue;
    names.push_back(queue.name);
  }
  refuse("there is no queue '{}' with GPUs. {}", shorten(wanted, 60), suggest(wanted, names));
}

std::string draft_pool(const std::string& name, const std::string& scheduler, const GpuQueue& queue) {
  const std::map<std::string, std::string> directive = {
      {"slurm", "--exclude=node7"}, {"gridengine", "-P lab"}, {"htcondor", "+testJob = True"}};
  return fmt::format(R"(# docs/configuration.md describes every key.
[pools.{0}]
scheduler = "{1}"
{2}{3}# Queued and running together.
max_jobs = 4
# account = "lab"
# Shell lines that run before the worker, and options that go to the scheduler as they are.
# setup = ["module load cuda"]
# directives = ["{4}"]

# A container around the engine: apptainer, singularity, docker, podman, enroot or pyxis.
# [pools.{0}.container]
# runtime = "apptainer"
# image = "/images/pytorch.sif"
)",
                     name, scheduler, place_lines(scheduler, queue), resource_lines(scheduler, queue),
                     directive.at(scheduler));
}

}  // namespace promptherd::cli
