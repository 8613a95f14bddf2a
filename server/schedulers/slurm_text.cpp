#include "server/schedulers/slurm_text.hpp"

#include <algorithm>
#include <initializer_list>

#include "common/base/text.hpp"

namespace promptherd::slurm {
namespace {

using Words = std::initializer_list<std::string_view>;

bool mentions(std::string_view text, Words parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

bool is_one_of(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

// Whether the text has one of the options, as in "--mem=1G", "--mem 1G" or "-pgpu".
bool has_option(std::string_view text, Words options) {
  for (const std::string& word : split(replace_all(text, "\n", " "), ' ')) {
    const std::string_view name = std::string_view(word).substr(0, word.starts_with("--") ? word.find('=') : 2);
    if (is_one_of(name, options)) return true;
  }
  return false;
}

// Sites tell their users to export these, so they count unless the pool says otherwise.
bool is_wanted_default(std::string_view name, std::string_view header) {
  if (name == "SBATCH_ACCOUNT") return !has_option(header, {"--account", "-A"});
  if (name == "SBATCH_PARTITION") return !has_option(header, {"--partition", "-p"});
  if (name == "SBATCH_QOS") return !has_option(header, {"--qos", "-q"});
  if (name == "SBATCH_RESERVATION") return !has_option(header, {"--reservation"});
  return is_one_of(name, {"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"});
}

// A state that is not known here counts as alive.
ListedJob::Phase phase_of(std::string_view state, std::string_view reason) {
  if (is_one_of(state, {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY",
                        "BOOT_FAIL", "DEADLINE"})) {
    return ListedJob::Phase::ended;
  }
  if (is_one_of(state, {"RUNNING", "COMPLETING"})) return ListedJob::Phase::running;
  const bool hopeless =
      is_one_of(reason, {"PartitionTimeLimit", "PartitionNodeLimit", "PartitionConfig", "BadConstraints",
                         "InvalidAccount", "InvalidQOS", "AccountNotAllowed", "QOSNotAllowed",
                         "DependencyNeverSatisfied", "launch failed requeued held"}) ||
      contains(reason, "PerJob") || reason.starts_with("QOSMin");
  return hopeless ? ListedJob::Phase::stuck : ListedJob::Phase::queued;
}

}  // namespace

std::string header(const JobRequest& request) {
  const Pool& pool = request.pool;
  const std::string directives = fmt::format("{}", fmt::join(pool.directives, "\n"));
  std::string lines;
  const auto add = [&](bool wanted, const std::string& option, Words rivals) {
    if (wanted && !has_option(directives, rivals)) lines += "#SBATCH " + option + "\n";
  };
  add(true, "--job-name=" + request.name, {});
  add(true, "--open-mode=append", {});
  add(true, "--ntasks=1", {"--ntasks", "-n"});
  add(true, "--no-requeue", {"--requeue"});
  add(!pool.queue.empty(), "--partition=" + pool.queue, {"--partition", "-p"});
  add(pool.gpus > 0 && !contains(directives, "gpu:") && !contains(directives, "--gres=gpu"),
      fmt::format("--gres=gpu:{}", pool.gpus), {"--gpus", "-G", "--gpus-per-node", "--gpus-per-task"});
  add(pool.cpus > 0, fmt::format("--cpus-per-task={}", pool.cpus), {"--cpus-per-task", "-c", "--cpus-per-gpu"});
  add(pool.memory_mib > 0, fmt::format("--mem={}M", pool.memory_mib), {"--mem", "--mem-per-cpu", "--mem-per-gpu"});
  add(pool.walltime.count() > 0,
      fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(pool.walltime).count()), {"--time", "-t"});
  for (const std::string& directive : pool.directives) lines += "#SBATCH " + directive + "\n";
  return lines;
}

Environment clean_environment(Environment environment, std::string_view header) {
  std::erase_if(environment, [&](const auto& entry) {
    const std::string& name = entry.first;
    const Words families = {"SLURM_", "SLURMD_", "SRUN_", "SBATCH_", "SQUEUE_", "SCANCEL_", "PMI_", "PMIX_"};
    if (is_one_of(name, {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES"})) return true;
    return std::ranges::any_of(families, [&](std::string_view family) { return name.starts_with(family); }) &&
           !is_wanted_default(name, header);
  });
  return without_tokens(std::move(environment));
}

Submitted read_submission(const CommandResult& result) {
  using enum Submitted::Outcome;
  if (!result.status) return {.outcome = unknown, .message = "sbatch did not answer"};
  const std::string said = shorten(trim(result.error.empty() ? result.output : result.error), 2000);
  if (result.success()) {
    // Wrappers and plugins print around the id, and theirs come first.
    Submitted submitted{.outcome = unknown, .message = "sbatch printed no job id: " + said};
    for (const std::string& line : split(result.output, '\n')) {
      const std::vector<std::string> parts = split(replace_all(trim(line), "Submitted batch job ", ""), ';');
      if (parts.empty() || parts.size() > 2 || !parse_integer(parts[0])) continue;
      submitted = {.outcome = accepted, .id = parts[0], .cluster = parts.size() == 2 ? parts[1] : ""};
    }
    return submitted;
  }
  const std::string message = said.empty() ? "sbatch " + result.status->describe() : said;
  if (result.status->signal != 0 || mentions(said, {"timed out", "Zero Bytes", "Unexpected message"})) {
    return {.outcome = unknown, .message = message};
  }
  const bool passing = mentions(said, {"MaxSubmit", "GrpSubmit", "Unable to contact", "temporarily", "standby mode",
                                       "not available (down", "inactive or drain"});
  return {.outcome = passing ? deferred : rejected, .message = message};
}

void read_listing(std::string_view output, const std::string& prefix, const std::string& cluster, Listing& listing) {
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = split(trim(line), '|');
    if (fields.size() < 3 || !fields.back().starts_with(prefix)) continue;
    const std::string& state = fields[1];
    const std::string reason = fields.size() > 3 && fields[2] != "None" ? fields[2] : "";
    const char* const hint =
        reason == "JobLaunchFailure" ? ". The compute nodes must be able to write to the home" : "";
    const ListedJob job{.id = fields[0],
                        .phase = phase_of(state, reason),
                        .detail = reason.empty() ? state : fmt::format("{} ({}){}", state, reason, hint),
                        .cluster = cluster,
                        .interrupted = is_one_of(state, {"CANCELLED", "PREEMPTED", "NODE_FAIL"})};
    const auto [place, added] = listing.emplace(fields.back(), job);
    if (!added && place->second.phase == ListedJob::Phase::ended) place->second = job;
  }
}

}  // namespace promptherd::slurm
