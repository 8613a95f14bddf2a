#include "server/schedulers/slurm.hpp"

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/job_script.hpp"
#include "server/schedulers/slurm_text.hpp"

namespace promptherd {
namespace {

// Slurm's own clients give up after 10 s.
constexpr Duration deadline = std::chrono::seconds(30);

CommandResult run(std::vector<std::string> arguments, const std::string& header = "") {
  const std::string program = arguments.front();
  try {
    return run_command({std::move(arguments), slurm::clean_environment(current_environment(), header)}, deadline);
  } catch (const Error& error) {
    refuse("{} Start the server where {} works, such as on a login node, or use --pool local.", error.what(), program);
  }
}

std::string ask(std::vector<std::string> arguments, const std::string& cluster) {
  if (!cluster.empty()) arguments.push_back("--clusters=" + cluster);
  const CommandResult result = run(arguments);
  if (result.success()) return result.output;
  fail(ErrorKind::unavailable, "{} {}: {}", arguments.front(), result.status ? "failed" : "did not answer",
       shorten(trim(result.error), 1000));
}

// The paths are arguments and not directives, where they would need Slurm's own quoting.
CommandResult sbatch(const std::string& option, const JobRequest& request) {
  const std::string log = request.folder.log();
  if (contains(log, "\\"))
    refuse("Slurm cannot write a log under {}, as it drops backslashes. Pass another --home.", log);
  return run({"sbatch", option, "--chdir=" + request.folder.path.string(), "--output=" + replace_all(log, "%", "%%"),
              request.folder.script()},
             slurm::header(request));
}

class Slurm : public Scheduler {
 public:
  std::string script(const JobRequest& request) const override { return job_script(request, slurm::header(request)); }

  Submitted check(const JobRequest& request) const override {
    const CommandResult result = sbatch("--test-only", request);
    return result.success() ? Submitted{Submitted::Outcome::accepted} : slurm::read_submission(result);
  }

  Submitted submit(const JobRequest& request) override { return slurm::read_submission(sbatch("--parsable", request)); }

  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    std::set<std::string> clusters;
    for (const JobHandle& job : known) clusters.insert(job.cluster);
    if (clusters.empty()) clusters.emplace();
    Listing listing;
    for (const std::string& cluster : clusters) {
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
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm_scheduler() { return std::make_unique<Slurm>(); }

}  // namespace promptherd
