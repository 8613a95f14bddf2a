#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/job_script.hpp"
#include "server/schedulers/pbs/pbs.hpp"

namespace promptherd::pbs {
namespace {

// Without -f, qsub leaves a process behind that submits later jobs for it, beyond the reach of our deadline.
Arguments qsub(const JobRequest& request, Arguments options) {
  options.insert(options.begin(), "qsub");
  options.insert(options.end(), {"-f", request.folder.script().filename()});
  return options;
}

Arguments followed_by(Arguments command, const std::vector<std::string>& ids) {
  command.insert(command.end(), ids.begin(), ids.end());
  return command;
}

class Pbs : public Scheduler {
 public:
  explicit Pbs(SchedulerCommands commands) : commands_(std::move(commands)) {}

  JobText describe(const JobRequest& request) const override {
    return {
        .files = {{request.folder.script().filename(), job_script(request, header(request), prelude(request.pool))}},
        .submit = as_shell_line(qsub(request, {})),
        .interactive = interactive_command(request.pool)};
  }

  // The server in "queue@server".
  std::string destination(const Pool& pool) const override {
    const std::size_t at = pool.queue.find('@');
    return at == std::string::npos ? "" : pool.queue.substr(at + 1);
  }

  // A select statement can only ask for a value, never against one.
  bool can_exclude_hosts() const override { return false; }

  // qsub has no dry run. A held job meets the queue's limits and the site's hooks, and never starts.
  Submitted check(const JobRequest& request) const override {
    Submitted answer = read_submission(run_qsub(request, {"-h", "-m", "n"}));
    if (answer.outcome == Submitted::Outcome::rejected || answer.outcome == Submitted::Outcome::deferred) return answer;
    const std::string server = destination(request.pool);
    try {
      // This also removes a trial that an outage left behind.
      remove(find(request.name, server, {"-s", "H"}));
      return answer.outcome == Submitted::Outcome::accepted ? check_gpus(request.pool, server) : answer;
    } catch (const Error& error) {
      return {.outcome = Submitted::Outcome::deferred, .message = error.what()};
    }
  }

  Submitted submit(const JobRequest& request) override { return read_submission(run_qsub(request, {})); }

  // PBS cannot select by the start of a name, and its short listings cut names, so only the known jobs are asked for.
  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    std::vector<std::string> ids;
    for (const JobHandle& job : known) {
      ids = followed_by(std::move(ids), job.id.empty() ? find(job.name, job.cluster) : std::vector{job.id});
    }
    Listing listing;
    const auto add = [&](const std::vector<Record>& jobs) {
      for (const Record& job : jobs) {
        if (job.get("Job_Name").starts_with(prefix)) listing[job.get("Job_Name")] = listed_job(job);
      }
    };
    if (!ids.empty()) add(read_jobs(commands_.run(followed_by({"qstat", "-f"}, ids)), ids.size()));

    std::vector<std::string> gone;
    for (const JobHandle& job : known) {
      if (!job.id.empty() && !listing.contains(job.name)) gone.push_back(job.id);
    }
    if (!gone.empty()) add(history(gone));
    add_ended_jobs(listing, known);
    return listing;
  }

  // By name, so that an id that was misread or has been reused cannot hit another job.
  void cancel(const JobHandle& job) override { remove(find(job.name, job.cluster)); }

  std::optional<Accounting> account(const JobHandle& job) const override {
    for (const Record& record : history({job.id})) {
      if (record.get("Job_Name") == job.name) return accounting_of(record);
    }
    return std::nullopt;
  }

 private:
  CommandResult run_qsub(const JobRequest& request, Arguments options) const {
    Environment environment = SchedulerCommands::job_environment();
    environment["PWD"] = request.folder.path;
    environment.erase("PBS_DPREFIX");  // qsub would look for that in place of #PBS.
    return commands_.run(qsub(request, std::move(options)), std::move(environment), request.folder.path);
  }

  // The ids of our unfinished jobs of that name.
  std::vector<std::string> find(const std::string& name, const std::string& server, Arguments options = {}) const {
    if (!server.empty()) options.insert(options.end(), {"-q", "@" + server});
    return read_ids(commands_.ask(followed_by({"qselect", "-u", user_name(), "-N", name}, options)));
  }

  void remove(const std::vector<std::string>& ids) const {
    if (ids.empty()) return;
    const CommandResult result = commands_.run(followed_by({"qdel"}, ids));
    if (result.success() || mentions(result.error, {"Unknown Job Id", "Job has finished", "invalid for state of job"}))
      return;
    fail(ErrorKind::unavailable, "{}", complaint_of("qdel", result));
  }

  // A call of its own: a server that keeps no history refuses -x for running jobs too.
  std::vector<Record> history(const std::vector<std::string>& ids) const {
    return read_records(commands_.run(followed_by({"qstat", "-x", "-f"}, ids)).output, "Job Id: ");
  }

  // PBS would queue a chunk that no machine can hold, for ever. Listing the nodes is dear, and one GPU always fits.
  Submitted check_gpus(const Pool& pool, const std::string& server) const {
    if (pool.gpus < 2) return {Submitted::Outcome::accepted};
    const std::string nodes =
        commands_.ask(server.empty() ? Arguments{"pbsnodes", "-av"} : Arguments{"pbsnodes", "-av", "-s", server});
    std::int64_t most = 0;
    for (const Host& host : gpu_hosts(read_records(nodes, ""), pool.settings<Settings>().gpu_resource))
      most = std::max(most, host.gpus);
    if (most == 0 || most >= pool.gpus) return {Submitted::Outcome::accepted};
    return {.outcome = Submitted::Outcome::rejected,
            .message = fmt::format("no node has {} GPUs; the largest has {}", pool.gpus, most)};
  }

  SchedulerCommands commands_;
};

}  // namespace

std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands) { return std::make_unique<Pbs>(commands); }

}  // namespace promptherd::pbs
