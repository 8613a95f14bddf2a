#include "cli/init/draft.hpp"

#include <algorithm>
#include <tuple>

#include "cli/show/table.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/toml.hpp"

namespace promptherd::cli {
namespace {

// Enough for a model of about 7 billion parameters, and short enough to be backfilled.
constexpr std::int64_t usual_cpus = 4;
constexpr std::int64_t usual_memory_gib = 32;
constexpr Duration usual_walltime = 2h;

std::string describe_queue_gpus(const GpuQueue& queue) {
  std::vector<std::string> parts;
  parts.reserve(queue.gpus.size());
  for (const auto& [type, count] : queue.gpus) {
    parts.push_back(type.empty() ? std::to_string(count) : fmt::format("{} x {}", count, type));
  }
  return join(parts, ", ");
}

std::string pool_resource_lines(const GpuQueue& queue) {
  // A line is left as a comment where the scheduler did not say what its nodes have.
  const auto setting = [](std::int64_t available, std::int64_t usual, std::string_view key, std::string_view quote,
                          std::string_view unit) {
    return fmt::format("{}{} = {}{}{}{}\n", available > 0 ? "" : "# ", key, quote,
                       available > 0 ? std::min(available, usual) : usual, unit, quote);
  };
  std::string text = "# For each job. Every GPU gets an engine of its own.\ngpus = 1\n";
  text += setting(queue.cpus_per_gpu, usual_cpus, "cpus", "", "");
  text += setting(queue.memory_mib_per_gpu / 1024, usual_memory_gib, "memory", "\"", "G");
  text += "# A job that reaches its wall time is replaced, and no prompt is lost.";
  if (queue.time_limit) text += fmt::format(" The queue allows {}.", whole_units(*queue.time_limit));
  return text + fmt::format("\nwalltime = \"{}\"\n",
                            whole_units(std::min(usual_walltime, queue.time_limit.value_or(usual_walltime))));
}

}  // namespace

std::string describe_queues(const std::string& scheduler, const std::vector<GpuQueue>& queues) {
  const ClusterSurvey& survey = survey_of(scheduler);
  std::vector<Row> rows = {survey.headings};
  for (const GpuQueue& queue : queues) {
    rows.push_back(
        {queue.name + (queue.is_open ? "" : " (closed)"), std::to_string(queue.nodes), describe_queue_gpus(queue)});
    std::ranges::copy(survey.details(queue), std::back_inserter(rows.back()));
  }
  return format_table(rows);
}

GpuQueue choose_queue(const std::string& scheduler, const std::vector<GpuQueue>& queues, const std::string& wanted) {
  const ClusterSurvey& survey = survey_of(scheduler);
  if (queues.empty()) {
    refuse(
        "found no GPUs: {}. Ask the site how jobs get them, and write the pool as docs/configuration.md shows; "
        "with gpus = 0 it computes on CPUs.",
        survey.why_no_gpus);
  }
  if (survey.merge_queues != nullptr) return survey.merge_queues(queues, wanted);
  if (wanted.empty()) {
    return *std::ranges::max_element(queues, {}, [](const GpuQueue& queue) {
      // Sites keep queues of half an hour or so for debugging.
      const bool is_long_enough = queue.time_limit.value_or(usual_walltime) >= usual_walltime;
      return std::tuple(queue.is_open, is_long_enough, contains(lower_case(queue.name), "gpu"), queue.is_default,
                        queue.gpu_count());
    });
  }
  if (const auto found = std::ranges::find(queues, wanted, &GpuQueue::name); found != queues.end()) return *found;
  refuse("there is no queue '{}' with GPUs. {}", shorten(wanted, 60),
         suggest(wanted, names_of(queues, &GpuQueue::name)));
}

std::string draft_pool(const std::string& name, const std::string& scheduler, const GpuQueue& queue) {
  const ClusterSurvey& survey = survey_of(scheduler);
  const std::string queue_line = queue.name.empty() ? "" : fmt::format("queue = {}\n", toml_string(queue.name));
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
                     name, scheduler, queue_line + survey.pool_lines(queue), pool_resource_lines(queue),
                     survey.example_directive);
}

}  // namespace promptherd::cli
