#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/schedulers/htcondor/htcondor.hpp"
#include "server/schedulers/job_script.hpp"

namespace promptherd::htcondor {
namespace {

std::string description_file() { return JobFolder{}.description(); }

std::string is_named(const std::string& name) { return fmt::format(R"({} == "{}")", name_attribute, name); }

class HTCondor : public Scheduler {
 public:
  explicit HTCondor(SchedulerCommands commands) : commands_(std::move(commands)) {}

  JobText describe(const JobRequest& request) const override {
    Arguments command = {"condor_submit", "-terse", description_file()};
    if (!request.pool.queue.empty()) command.insert(command.begin() + 1, {"-name", request.pool.queue});
    return {.files = {{description_file(), description(request)},
                      {request.folder.script().filename(), job_script(request, "", script_prelude(request.pool))}},
            .submit = as_shell_line(command),
            .interactive = interactive_command(request)};
  }

  std::string destination(const Pool& pool) const override {
    return pool.queue.empty() ? default_schedd() : pool.queue;
  }

  Submitted check(const JobRequest& request) const override {
    const Pool& pool = request.pool;
    Submitted answer =
        read_dry_run(run_submit(request, {"condor_submit", "-dry-run", "/dev/null", description_file()}));
    if (answer.outcome != Submitted::Outcome::accepted) return answer;
    if (!pool.queue.empty()) {
      // A schedd that is down leaves the collector too, so only a name that DNS does not know is surely wrong.
      const CommandResult found = commands_.run(at(pool.queue, {"condor_q", "-totals"}));
      if (contains(found.error + found.output, "unknown host")) {
        return {.outcome = Submitted::Outcome::rejected, .message = complaint_of("condor_q", found)};
      }
    }
    // A pool that shows no GPU may get machines on demand.
    if (const std::int64_t most = pool.gpus > 1 ? most_gpus_in_a_machine() : 0; most > 0 && most < pool.gpus) {
      return {.outcome = Submitted::Outcome::rejected,
              .message = fmt::format("no machine has {} GPUs; condor_status shows {} at most.", pool.gpus, most)};
    }
    return answer;
  }

  Submitted submit(const JobRequest& request) override {
    return read_submission(run_submit(request, at(request.cluster, {"condor_submit", "-terse", description_file()})));
  }

  Listing list(const std::string& prefix, std::span<const JobHandle> known) override {
    Listing listing;
    const std::string ours = fmt::format(R"(regexp("^{}", {}))", prefix, name_attribute);
    for (const std::string& schedd : clusters_of(known)) {
      const Arguments command = {"condor_q",    "-json", "-attributes", std::string(listing_attributes),
                                 "-constraint", ours};
      read_listing(commands_.ask(at(schedd, command)), prefix, schedd, listing);
    }
    add_ended_jobs(listing, known);
    return listing;
  }

  void cancel(const JobHandle& job) override {
    const CommandResult result = commands_.run(at(job.cluster, {"condor_rm", "-constraint", is_named(job.name)}));
    if (result.success() || contains(result.output + result.error, "Couldn't find")) return;
    fail(ErrorKind::unavailable, "{}", complaint_of("condor_rm", result));
  }

  std::string explain(const JobHandle& job) const override {
    return read_explanation(commands_.run(at(job.cluster, {"condor_q", "-better-analyze", job.id})).output);
  }

  // Each call goes through the schedd to the node, which a firewall may keep waiting.
  std::string peek_log(const JobHandle& job) override {
    constexpr std::size_t max_bytes = 1'000'000;
    if (job.id.empty() || Stopwatch::now() < next_peek_) return "";
    next_peek_ = Stopwatch::now() + 10min;  // In case the program is missing.
    CommandResult result =
        commands_.run(at(job.cluster, {"condor_tail", "-maxbytes", std::to_string(max_bytes), job.id}));
    next_peek_ = Stopwatch::now() + (result.status ? Duration(5s) : Duration(2min));
    // Of a longer log it prints the end.
    return result.success() && result.output.size() < max_bytes ? std::move(result.output) : "";
  }

  std::optional<Accounting> account(const JobHandle& job) const override {
    const Arguments command = {
        "condor_history", "-limit", "1", "-json", "-attributes", std::string(history_attributes), job.id};
    return read_history(commands_.ask(at(job.cluster, command)), job.name);
  }

 private:
  // From the local configuration alone. It may differ between login nodes, and from one day to the next.
  std::string default_schedd() const {
    const auto setting = [&](const char* name) {
      const CommandResult result = commands_.run({"condor_config_val", name});
      return result.success() ? last_lines(trim(result.output), 1) : "";
    };
    if (std::string host = setting("SCHEDD_HOST"); !host.empty()) return host;
    std::string name = setting("SCHEDD_NAME");
    if (name.empty()) return host_name();
    return contains(name, "@") ? name : name + "@" + host_name();
  }

  // A name must be looked up in DNS and at the collector, so the default schedd goes without.
  Arguments at(const std::string& schedd, Arguments command) const {
    if (!schedd.empty() && schedd != default_schedd()) command.insert(command.begin() + 1, {"-name", schedd});
    return command;
  }

  CommandResult run_submit(const JobRequest& request, Arguments command) const {
    return commands_.run(std::move(command), SchedulerCommands::job_environment(), request.folder.path);
  }

  std::int64_t most_gpus_in_a_machine() const {
    std::int64_t most = 0;
    for (const std::string& line : split(commands_.run({"condor_status", "-autoformat", "TotalGpus"}).output, '\n')) {
      most = std::max(most, parse_integer(trim(line)).value_or(0));
    }
    return most;
  }

  SchedulerCommands commands_;
  Stopwatch::time_point next_peek_;
};

}  // namespace

std::unique_ptr<Scheduler> make_adapter(const SchedulerCommands& commands) {
  return std::make_unique<HTCondor>(commands);
}

}  // namespace promptherd::htcondor
