#include <algorithm>
#include <csignal>

#include <fcntl.h>

#include "common/base/text.hpp"
#include "common/system/process.hpp"
#include "server/config/local_gpus.hpp"
#include "server/schedulers/job_script.hpp"
#include "server/schedulers/local/local.hpp"

namespace promptherd {
namespace {

struct LocalJob {
  bool is_alive() const { return process_start_time(pid) == started; }

  pid_t pid = 0;
  std::int64_t started = 0;
  std::vector<std::string> gpus;
  std::unique_ptr<Child> child;  // Null for one that an earlier server started.
  std::optional<Stopwatch::time_point> asked_to_end;
};

fs::path record_of(const JobFolder& folder) { return folder.path / "process.json"; }

class LocalScheduler : public Scheduler {
 public:
  JobText describe(const JobRequest& request) const override {
    const std::string script = request.folder.script().filename();
    return {{{script, job_script(request, "")}}, "bash " + script, ""};
  }

  Submitted check(const JobRequest&) const override { return {Submitted::Outcome::accepted}; }
  bool can_exclude_hosts() const override { return false; }
  Duration shortest_poll() const override { return 50ms; }
  Duration longest_poll() const override { return 500ms; }

  Submitted submit(const JobRequest& request) override {
    std::vector<std::string> gpus = free_gpus();
    if (std::cmp_less(gpus.size(), request.pool.gpus)) {
      return {.outcome = Submitted::Outcome::deferred,
              .message = "the jobs of another local pool have this host's GPUs"};
    }
    gpus.resize(static_cast<std::size_t>(request.pool.gpus));
    Command command{{"/bin/bash", request.folder.script()}, without_tokens(current_environment()), request.folder.path};
    command.environment["CUDA_VISIBLE_DEVICES"] = join(gpus, ",");
    const File log(request.folder.log(), O_WRONLY | O_CREAT | O_APPEND);
    auto child =
        std::make_unique<Child>(command, Streams{-1, log.descriptor(), log.descriptor()}, Child::Lifetime::independent);
    const pid_t pid = child->pid();
    const LocalJob& job = jobs_[request.name] = {pid, process_start_time(pid).value_or(0), gpus, std::move(child)};
    write_file(record_of(request.folder),
               dump_json({{"host", host_name()}, {"pid", pid}, {"started", job.started}, {"gpus", gpus}}));
    return {.outcome = Submitted::Outcome::accepted, .id = std::to_string(pid)};
  }

  Listing list(const std::string&, std::span<const JobHandle> known) override {
    for (const JobHandle& handle : known) adopt(handle);
    Listing listing;
    for (auto& [name, job] : jobs_) listing[name] = look_at(job);
    std::erase_if(jobs_, [&](const auto& job) {
      return listing[job.first].phase == ListedJob::Phase::ended &&
             std::ranges::find(known, job.first, &JobHandle::name) == known.end();
    });
    return listing;
  }

  void cancel(const JobHandle& handle) override {
    const auto found = jobs_.find(handle.name);
    if (found == jobs_.end() || !found->second.is_alive()) return;
    LocalJob& job = found->second;
    if (!job.asked_to_end) job.asked_to_end = Stopwatch::now();
    kill(-job.pid, elapsed_since(*job.asked_to_end) < 5s ? SIGTERM : SIGKILL);
  }

 private:
  static ListedJob look_at(LocalJob& job) {
    const auto status = job.child ? job.child->wait(0ms) : std::nullopt;
    if (!status && (job.child || job.is_alive())) return {std::to_string(job.pid), ListedJob::Phase::running};
    return {.id = std::to_string(job.pid),
            .phase = ListedJob::Phase::ended,
            .detail = status ? "the worker " + status->describe() : "the worker's process is gone",
            .interrupted = !status || status->signal == SIGKILL || status->signal == SIGTERM || status->success(),
            .certain = true};
  }

  void adopt(const JobHandle& handle) {
    if (jobs_.contains(handle.name) || !fs::exists(record_of(handle.folder))) return;
    const Json record = read_json_file(record_of(handle.folder));
    if (record.at("host") != host_name()) return;
    jobs_[handle.name] = {record.at("pid").get<pid_t>(), record.at("started").get<std::int64_t>(),
                          record.at("gpus").get<std::vector<std::string>>()};
  }

  std::vector<std::string> free_gpus() const {
    std::vector<std::string> gpus = local_gpus();
    for (const auto& [name, job] : jobs_) {
      if (!job.is_alive()) continue;
      for (const std::string& gpu : job.gpus) std::erase(gpus, gpu);
    }
    return gpus;
  }

  std::map<std::string, LocalJob> jobs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_local_scheduler() { return std::make_unique<LocalScheduler>(); }

}  // namespace promptherd
