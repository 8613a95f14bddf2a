#include "server/schedulers/slurm/slurm.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace promptherd::slurm {
namespace {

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
  return may_be_final(reason) ? ListedJob::Phase::stuck : ListedJob::Phase::queued;
}

std::string_view hint_for(const std::string& reason) {
  if (reason == "JobLaunchFailure") return ". The compute nodes must be able to write to the home";
  if (contains(replace_all(reason, "_", " "), "env retrieval failed"))
    return ". Your login profile fails or is too slow on the node. Mend it, or set getenv = true in the pool";
  return "";
}

std::int64_t whole_minutes(Duration time) { return std::chrono::ceil<std::chrono::minutes>(time).count(); }

bool may_be_shortened(const Pool& pool) {
  return pool.has_walltime_range() && whole_minutes(pool.min_walltime) < whole_minutes(pool.walltime);
}

// The options that none of the pool's own directives conflicts with.
class Options {
 public:
  explicit Options(const Pool& pool) : directives_(join(pool.directives, "\n")) {}

  void add(bool wanted, const std::string& option, Words conflicting = {}) {
    const std::string name = option.substr(0, option.find('='));
    if (wanted && !has_option(directives_, {name}) && !has_option(directives_, conflicting)) list_.push_back(option);
  }

  void add_resources(const Pool& pool) {
    const auto own = pool.settings<Settings>();
    add(true, "--ntasks=1", {"-n"});
    add(!pool.queue.empty(), "--partition=" + pool.queue, {"-p"});
    add(!pool.account.empty(), "--account=" + pool.account, {"-A"});
    add(!own.qos.empty(), "--qos=" + own.qos, {"-q"});
    add(!own.constraint.empty(), "--constraint=" + own.constraint, {"-C"});
    add(pool.gpus > 0, fmt::format("--gres=gpu:{}{}", own.gpu_type.empty() ? "" : own.gpu_type + ":", pool.gpus),
        {"--gpus", "-G", "--gpus-per-node", "--gpus-per-task"});
    add(pool.cpus > 0, fmt::format("--cpus-per-task={}", pool.cpus), {"-c", "--cpus-per-gpu"});
    add(pool.memory_mib > 0, fmt::format("--mem={}M", pool.memory_mib), {"--mem-per-cpu", "--mem-per-gpu"});
    add(pool.walltime.count() > 0, fmt::format("--time={}", whole_minutes(pool.walltime)), {"-t"});
  }

  const std::vector<std::string>& list() const { return list_; }

 private:
  std::string directives_;
  std::vector<std::string> list_;
};

}  // namespace

bool has_option(std::string_view text, Words options) {
  return std::ranges::any_of(split(replace_all(text, "\n", " "), ' '), [&](std::string_view word) {
    return is_one_of(word.substr(0, word.starts_with("--") ? word.find('=') : 2), options);
  });
}

std::string directive_value(const Pool& pool, Words options) {
  const std::vector<std::string> words = split(join(pool.directives, " "), ' ');
  std::string value;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (!has_option(word, options)) continue;
    const std::size_t start = word.starts_with("--") ? std::min(word.find('='), word.size() - 1) + 1 : 2;
    value = start < word.size() || i + 1 == words.size() ? word.substr(start) : words[i + 1];
  }
  std::erase_if(value, [](char letter) { return letter == '"' || letter == '\''; });
  return value;
}

std::string header(const JobRequest& request) {
  const Pool& pool = request.pool;
  const auto own = pool.settings<Settings>();
  Options options(pool);
  options.add(true, "--job-name=" + request.name);
  options.add(true, "--open-mode=append");
  options.add(true, own.requeue ? "--requeue" : "--no-requeue", {"--requeue", "--no-requeue"});
  options.add(!pool.getenv, "--export=NONE");
  // Without B: it would go to job steps, and the worker is the batch script itself.
  options.add(own.early_signal.count() > 0,
              fmt::format("--signal=B:USR1@{}", std::chrono::ceil<std::chrono::seconds>(own.early_signal).count()));
  options.add(!pool.mail.empty(), "--mail-user=" + pool.mail);
  options.add(!pool.mail.empty(), "--mail-type=END,FAIL");
  options.add_resources(pool);
  options.add(may_be_shortened(pool), fmt::format("--time-min={}", whole_minutes(pool.min_walltime)));
  std::string lines;
  for (const std::string& option : options.list()) lines += "#SBATCH " + option + "\n";
  for (const std::string& directive : pool.directives) lines += "#SBATCH " + directive + "\n";
  return lines;
}

// SLURM_JOB_END_TIME is missing before 23.02, so squeue is asked. It prints [[DAYS-]HOURS:]MINUTES:SECONDS.
std::string prelude(const Pool& pool) {
  if (!may_be_shortened(pool)) return "";
  return fmt::format(R"sh(seconds_left=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%L |
  awk -F '[-:]' 'NF > 1 {{ print $NF + 60 * $(NF - 1) + (NF > 2 ? 3600 * $(NF - 2) : 0) + (NF > 3 ? 86400 * $1 : 0) }}')
export PROMPTHERD_SECONDS_LEFT=${{seconds_left:-{}}}
)sh",
                     60 * whole_minutes(pool.min_walltime));
}

std::string interactive_command(const Pool& pool) {
  Options options(pool);
  options.add_resources(pool);
  std::string command = "srun " + as_shell_line(options.list());
  for (const std::string& directive : pool.directives) {
    if (!has_option(directive, {"--requeue", "--no-requeue", "--signal", "--open-mode"})) command += " " + directive;
  }
  return command + " --pty bash";
}

std::string cluster_of(const Pool& pool) { return directive_value(pool, {"--clusters", "--cluster", "-M"}); }

Environment clean_environment(Environment environment, std::string_view header) {
  std::erase_if(environment, [&](const auto& entry) {
    const std::string& name = entry.first;
    const Words families = {"SLURM_", "SLURMD_", "SRUN_", "SBATCH_", "SQUEUE_", "SCANCEL_", "SINFO_", "PMI_", "PMIX_"};
    return std::ranges::any_of(families, [&](std::string_view family) { return name.starts_with(family); }) &&
           !is_wanted_default(name, header);
  });
  return environment;
}

Submitted read_submission(const CommandResult& result) {
  using enum Submitted::Outcome;
  if (!result.status) return {.outcome = unknown, .message = "sbatch did not answer"};
  const std::string said = complaint_of("sbatch", result);
  if (result.success()) {
    // Wrappers and plugins print around the id, and theirs come first.
    Submitted submitted{.outcome = unknown, .message = "there is no job id in the answer of " + said};
    for (const std::string& line : split(result.output, '\n')) {
      const std::vector<std::string> parts = split(replace_all(trim(line), "Submitted batch job ", ""), ';');
      if (parts.empty() || parts.size() > 2 || !parse_integer(parts[0])) continue;
      submitted = {.outcome = accepted, .id = parts[0], .cluster = parts.size() == 2 ? parts[1] : ""};
    }
    return submitted;
  }
  if (result.status->signal != 0 || mentions(said, {"timed out", "Zero Bytes", "Unexpected message"})) {
    return {.outcome = unknown, .message = said};
  }
  const bool passing = mentions(said, {"MaxSubmit", "GrpSubmit", "Unable to contact", "temporarily", "standby mode",
                                       "not available (down", "inactive or drain"});
  return {.outcome = passing ? deferred : rejected, .message = said};
}

void read_listing(std::string_view output, const std::string& prefix, const std::string& cluster, Listing& listing) {
  for (const std::string& line : split(output, '\n')) {
    const std::vector<std::string> fields = split(trim(line), '|');
    if (fields.size() < 3 || !fields.back().starts_with(prefix)) continue;
    const std::string& state = fields[1];
    const std::string reason = fields.size() > 3 && fields[2] != "None" ? fields[2] : "";
    const ListedJob job{.id = fields[0],
                        .phase = phase_of(state, reason),
                        .detail = reason.empty() ? state : fmt::format("{} ({}){}", state, reason, hint_for(reason)),
                        .cluster = cluster,
                        .interrupted = is_one_of(state, {"CANCELLED", "PREEMPTED", "NODE_FAIL"})};
    const auto [place, added] = listing.emplace(fields.back(), job);
    if (!added && place->second.phase == ListedJob::Phase::ended) place->second = job;
  }
}

}  // namespace promptherd::slurm
