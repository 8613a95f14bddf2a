#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/job_script.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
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
    return {.files = {{request.folder.script().filename(), job_script(request, header(request))}},
            .submit = as_shell_line(sbatch("--parsable", request)),
            .interactive = interactive_command(request.pool)};
  }

  std::string destination(const Pool& pool) const override { return cluster_of(pool); }

  Submitted check(const JobRequest& request) const override {
    const CommandResult result = run_sbatch("--test-only", request);
    return result.success() ? Submitted{Submitted::Outcome::accepted} : read_submission(result);
  }

  Submitted submit(const JobRequest& request) override { return read_submission(run_sbatch("--parsable", request)); }

  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    Listing listing;
    for (const std::string& cluster : clusters_of(known)) {
      const std::string output = ask({"squeue", "--noheader", "--all", "--states=all",
                                      fmt::format("--user={}", getuid()), fmt::format("--format={}", listing_format)},
                                     cluster);
      read_listing(output, prefix, cluster, listing);
    }
    return listing;
  }

  // By name and user, so that an id that was misread or has been reused cannot hit another job.
  void cancel(const JobHandle& job) override {
    ask({"scancel", "--name=" + job.name, fmt::format("--user={}", getuid())}, job.cluster);
  }

  std::optional<Accounting> account(const JobHandle& job) const override {
    try {
      return read_sacct(
          ask({"sacct", "--parsable2", "--jobs=" + job.id, fmt::format("--format={}", sacct_format)}, job.cluster),
          job.name);
    } catch (const Error&) {
      // A site without accounting remembers a job for five minutes.
      return read_scontrol(ask({"scontrol", "show", "job", job.id}, job.cluster), job.name);
    }
  }

 private:
  CommandResult run_sbatch(const std::string& option, const JobRequest& request) const {
    return commands_.run(sbatch(option, request),
                         clean_environment(SchedulerCommands::job_environment(), header(request)));
  }

  std::string ask(Arguments arguments, const std::string& cluster) const {
    if (!cluster.empty()) arguments.push_back("--clusters=" + cluster);
    return commands_.ask(std::move(arguments), clean_environment(SchedulerCommands::job_environment(), ""));
  }

  SchedulerCommands commands_;
};

}  // namespace

std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands) { return std::make_unique<Slurm>(commands); }

}  // namespace promptherd::slurm
