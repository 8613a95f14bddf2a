#include "server/schedulers/slurm.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/job_script.hpp"
#include "server/schedulers/slurm_text.hpp"

namespace promptherd {
namespace {

// The paths are arguments and not directives, where they would need Slurm's own quoting.
Arguments sbatch(const std::string& option, const JobRequest& request) {
  const std::string log = request.folder.log();
  if (contains(log, "\\"))
    refuse("Slurm cannot write a log under {}, as it drops backslashes. Pass another --home.", log);
  return {"sbatch", option, "--chdir=" + request.folder.path.string(), "--output=" + replace_all(log, "%", "%%"),
          request.folder.script()};
}

class Slurm : public Scheduler {
 public:
  explicit Slurm(SchedulerCommands commands) : commands_(std::move(commands)) {}

  JobText describe(const JobRequest& request) const override {
    return {.files = {{request.folder.script().filename(), job_script(request, slurm::header(request))}},
            .submit = as_shell_line(sbatch("--parsable", request)),
            .interactive = slurm::interactive_command(request.pool)};
  }

  std::string destination(const Pool& pool) const override { return slurm::cluster_of(pool); }

  Submitted check(const JobRequest& request) const override {
    const CommandResult result = run_sbatch("--test-only", request);
    return result.success() ? Submitted{Submitted::Outcome::accepted} : slurm::read_submission(result);
  }

  Submitted submit(const JobRequest& request) override {
    return slurm::read_submission(run_sbatch("--parsable", request));
  }

  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    Listing listing;
    for (const std::string& cluster : clusters_of(known)) {
      const std::string output =
          ask({"squeue", "--noheader", "--all", "--states=all", fmt::format("--user={}", getuid()),
               fmt::format("--format={}", slurm::listing_format)},
              cluster);
      slurm::read_listing(output, prefix, cluster, listing);
    }
    return listing;
  }

  // By name and user, so that an id that was misread or has been reused cannot hit another job.
  void cancel(const JobHandle& job) override {
    ask({"scancel", "--name=" + job.name, fmt::format("--user={}", getuid())}, job.cluster);
  }

  std::optional<Accounting> account(const JobHandle& job) const override {
    try {
      return slurm::read_sacct(
          ask({"sacct", "--parsable2", "--jobs=" + job.id, fmt::format("--format={}", slurm::sacct_format)},
              job.cluster),
          job.name);
    } catch (const Error&) {
      // A site without accounting remembers a job for five minutes.
      return slurm::read_scontrol(ask({"scontrol", "show", "job", job.id}, job.cluster), job.name);
    }
  }

 private:
  CommandResult run_sbatch(const std::string& option, const JobRequest& request) const {
    return commands_.run(sbatch(option, request),
                         slurm::clean_environment(SchedulerCommands::job_environment(), slurm::header(request)));
  }

  std::string ask(Arguments arguments, const std::string& cluster) const {
    if (!cluster.empty()) arguments.push_back("--clusters=" + cluster);
    return commands_.ask(std::move(arguments), slurm::clean_environment(SchedulerCommands::job_environment(), ""));
  }

  SchedulerCommands commands_;
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm_scheduler(const SchedulerCommands& commands) {
  return std::make_unique<Slurm>(commands);
}

}  // namespace promptherd
