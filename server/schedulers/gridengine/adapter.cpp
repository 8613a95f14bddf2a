#include "common/base/error.hpp"
#include "server/schedulers/gridengine/gridengine.hpp"
#include "server/schedulers/job_script.hpp"

namespace promptherd::gridengine {
namespace {

Arguments qsub(const JobRequest& request, Arguments options) {
  options.insert(options.begin(), "qsub");
  options.push_back(request.folder.script().filename());
  return options;
}

Arguments submit_options(const JobRequest& request) {
  Arguments options = exclusion_options(request);
  options.insert(options.begin(), "-terse");
  return options;
}

class GridEngine : public Scheduler {
 public:
  explicit GridEngine(SchedulerCommands commands) : commands_(std::move(commands)) {}

  JobText describe(const JobRequest& request) const override {
    return {.files = {{request.folder.script().filename(), job_script(request, header(request))}},
            .submit = as_shell_line(qsub(request, submit_options(request))),
            .interactive = interactive_command(request.pool)};
  }

  Submitted check(const JobRequest& request) const override {
    return read_verification(run_qsub(request, {"-w", "v"}), request.pool);
  }

  Submitted submit(const JobRequest& request) override {
    Submitted submitted = read_submission(run_qsub(request, submit_options(request)));
    if (submitted.outcome != Submitted::Outcome::rejected || exclusion_options(request).empty()) return submitted;
    // A site may forbid requests for hosts.
    return read_submission(run_qsub(request, {"-terse"}));
  }

  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    Listing listing = read_listing(commands_.ask({"qstat", "-xml", "-u", user_name()}), prefix);
    for (const JobHandle& job : known) {
      const auto listed = listing.find(job.name);
      if (listed == listing.end() || listed->second.phase != ListedJob::Phase::stuck || job.cancelled) continue;
      listed->second.detail += ": " + explain({.name = job.name, .id = listed->second.id});
    }
    add_ended_jobs(listing, known);
    return listing;
  }

  // By name, so that an id that was misread or has been reused cannot hit another job.
  void cancel(const JobHandle& job) override {
    const CommandResult result = commands_.run({"qdel", job.name});
    if (result.success() || mentions(result.output + result.error, {"does not exist", "already in deletion"})) return;
    fail(ErrorKind::unavailable, "{}", complaint_of("qdel", result));
  }

  std::string explain(const JobHandle& job) const override {
    return read_explanation(commands_.run({"qstat", "-j", job.id}).output);
  }

  std::optional<Accounting> account(const JobHandle& job) const override {
    return read_qacct(commands_.ask({"qacct", "-j", job.id}), job.name);
  }

 private:
  CommandResult run_qsub(const JobRequest& request, Arguments options) const {
    Environment environment = SchedulerCommands::job_environment();
    environment["PWD"] = request.folder.path;
    return commands_.run(qsub(request, std::move(options)), std::move(environment), request.folder.path);
  }

  SchedulerCommands commands_;
};

}  // namespace

std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands) {
  return std::make_unique<GridEngine>(commands);
}

}  // namespace promptherd::gridengine
