#include <algorithm>
#include <map>

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/job_script.hpp"
#include "server/schedulers/slurm/slurm.hpp"

namespace promptherd::slurm {
namespace {

// A shared controller is asked about few jobs at a time, and about each seldom.
constexpr int max_inquiries_per_listing = 4;
constexpr Duration inquiry_interval = 10min;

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
    return {
        .files = {{request.folder.script().filename(), job_script(request, header(request), prelude(request.pool))}},
        .submit = as_shell_line(sbatch("--parsable", request)),
        .interactive = interactive_command(request.pool)};
  }

  std::string destination(const Pool& pool) const override { return cluster_of(pool); }

  Submitted check(const JobRequest& request) const override {
    const CommandResult result = run_sbatch("--test-only", request);
    return result.success() ? Submitted{Submitted::Outcome::accepted} : read_submission(result);
  }

  Submitted submit(const JobRequest& request) override {
    const std::string exclusion = exclusion_for(request);
    Submitted submitted = read_submission(run_sbatch("--parsable", request, exclusion));
    if (submitted.outcome != Submitted::Outcome::rejected || exclusion.empty() ||
        check(request).outcome != Submitted::Outcome::accepted) {
      return submitted;
    }
    return {.outcome = Submitted::Outcome::deferred,
            .message = fmt::format("every node that could run it is excluded ({})", exclusion)};
  }

  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    Listing listing;
    for (const std::string& cluster : clusters_of(known)) {
      const std::string output = ask({"squeue", "--noheader", "--all", "--states=all",
                                      fmt::format("--user={}", getuid()), fmt::format("--format={}", listing_format)},
                                     cluster);
      read_listing(output, prefix, cluster, listing);
    }
    int inquiries = 0;
    for (const JobHandle& job : known) {
      const auto listed = listing.find(job.name);
      if (listed == listing.end() || job.cancelled) continue;
      if (listed->second.phase == ListedJob::Phase::stuck) confirm_stuck(job, listed->second, inquiries);
      if (listed->second.detail.starts_with("CANCELLED")) notice_aborted_launch(job, listed->second);
    }
    std::erase_if(waiting_, [](const auto& entry) { return elapsed_since(entry.second) > inquiry_interval; });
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
  CommandResult run_sbatch(const std::string& option, const JobRequest& request,
                           const std::string& exclusion = "") const {
    Arguments arguments = sbatch(option, request);
    if (!exclusion.empty()) arguments.insert(arguments.end() - 1, exclusion);
    return commands_.run(std::move(arguments),
                         clean_environment(SchedulerCommands::job_environment(), header(request)));
  }

  std::string exclusion_for(const JobRequest& request) const {
    if (request.excluded_hosts.empty()) return "";
    return exclude_option(
        request,
        inquire({"sinfo", "--noheader", "--all", "--Node", fmt::format("--format={}", nodes_format)}, request.cluster));
  }

  // Until it is known to be stuck in all its partitions, a job is taken to be waiting.
  void confirm_stuck(const JobHandle& job, ListedJob& listed, int& inquiries) {
    listed.phase = ListedJob::Phase::queued;
    const std::string key = job.name + listed.detail;
    if (waiting_.contains(key) || ++inquiries > max_inquiries_per_listing) return;
    const std::string shown = inquire({"scontrol", "show", "job", listed.id}, listed.cluster);
    const std::string partitions = inquire({"scontrol", "--all", "--oneliner", "show", "partition"}, listed.cluster);
    if (shown.empty() || partitions.empty()) return;
    if (can_never_start(Record(shown), partitions)) {
      listed.phase = ListedJob::Phase::stuck;
    } else {
      waiting_[key] = Stopwatch::now();
    }
  }

  // A node that cannot launch a job cancels it, unless it may be requeued. That looks like a person's scancel, except
  // that the job had its node and yet no log.
  void notice_aborted_launch(const JobHandle& job, ListedJob& listed) const {
    if (std::error_code ignored; fs::exists(job.folder.log(), ignored)) return;
    const std::string node = Record(inquire({"scontrol", "show", "job", listed.id}, listed.cluster))["NodeList"];
    if (node.empty()) return;
    listed.interrupted = false;
    listed.detail += fmt::format(
        " on {} before its script ran. Slurm does that if the node's prolog fails, or with getenv = false if your "
        "login "
        "profile fails or is too slow there. Mend the profile or set getenv = true, or else tell the site's "
        "administrators",
        node);
  }

  // For what we can do without. Empty if Slurm did not say.
  std::string inquire(Arguments arguments, const std::string& cluster) const {
    try {
      return ask(std::move(arguments), cluster);
    } catch (const Error&) {
      return "";
    }
  }

  std::string ask(Arguments arguments, const std::string& cluster) const {
    if (!cluster.empty()) arguments.push_back("--clusters=" + cluster);
    return commands_.ask(std::move(arguments), clean_environment(SchedulerCommands::job_environment(), ""));
  }

  SchedulerCommands commands_;
  std::map<std::string, Stopwatch::time_point> waiting_;  // When a job was found able to start, by its name and reason.
};

}  // namespace

std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands) { return std::make_unique<Slurm>(commands); }

}  // namespace promptherd::slurm
