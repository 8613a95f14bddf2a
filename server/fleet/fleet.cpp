#include "server/fleet/fleet.hpp"

#include <ctime>

#include "common/base/error.hpp"
#include "common/system/cpu_time.hpp"
#include "common/system/log.hpp"

namespace promptherd {
namespace {

std::int64_t cancel_all(Database& db, TimePoint now) {
  const std::vector<Job> jobs = live_jobs(db, "");
  for (const Job& job : jobs) request_cancel(db, job.id, "the server was stopped", now);
  return std::ssize(jobs);
}

}  // namespace

Fleet::Fleet(FleetContext context, bool awake)
    : context_(std::move(context)),
      awake_(awake || context_.store.read(count_live_jobs) > 0),
      accountant_(context_,
                  [this](const std::string& kind) -> const Scheduler& { return reconcilers_.at(kind)->scheduler(); }) {
  const SchedulerCommands commands([this] { return context_.config.current()->scheduler_timeout; });
  for (auto& [kind, scheduler] : make_schedulers(commands)) {
    reconcilers_[kind] = std::make_unique<Reconciler>(context_, kind, std::move(scheduler));
  }
  for (const auto& entry : reconcilers_) {
    threads_.emplace_back([this, &entry] { repeat([&] { return tend(*entry.second); }); });
  }
  threads_.emplace_back([this] {
    repeat([&] {
      accountant_.pass();
      return 1s;
    });
  });
}

Fleet::~Fleet() {
  closing_ = true;
  context_.changes.raise();
}

void Fleet::wake() {
  awake_ = true;
  context_.changes.raise();
}

void Fleet::check_pool(const Pool& pool) const {
  if (pool.gpus > pool.most_gpus) {
    refuse_field("gpus_per_engine",
                 "pool '{}' runs on this host, which has {}, and each engine is to have {}. Lower "
                 "<<@gpus_per_engine>>, or use a cluster's pool.",
                 pool.name, count_of(pool.most_gpus, "GPU"), pool.gpus_per_engine);
  }
  const Submitted answer = context_.files.try_pool(pool, reconcilers_.at(pool.scheduler)->scheduler());
  if (answer.outcome != Submitted::Outcome::rejected) return;
  refuse("{} rejects the jobs of pool '{}':\n{}\nMend [pools.{}] in {}.", pool.scheduler, pool.name, answer.message,
         pool.name, context_.config.current()->file);
}

std::int64_t Fleet::disband() {
  disbanded_ = true;
  const std::int64_t count = context_.store.write([&](Database& db) { return cancel_all(db, context_.clock()); });
  context_.changes.raise();
  return count;
}

JobText Fleet::preview(const Pool& pool) const {
  const JobId next =
      context_.store.read([](Database& db) { return db.integer("SELECT max(id) FROM jobs").value_or(0) + 1; });
  return context_.files.preview(next, context_.name_prefix + job_label(next) + "-000000",
                                pool.for_engines_of(pool.gpus_per_engine),
                                reconcilers_.at(pool.scheduler)->scheduler());
}

Duration Fleet::tend(Reconciler& reconciler) {
  const bool may_submit = awake_ && !disbanded_;
  const Duration pause = reconciler.pass(may_submit);
  if (may_submit && disbanded_) disband();  // It may have submitted meanwhile.
  return pause;
}

void Fleet::repeat(const std::function<Duration()>& pass) {
  std::string last_failure;
  while (true) {
    const std::uint64_t seen = context_.changes.count();
    if (closing_) return;
    Duration pause = 1s;
    const auto before = thread_cpu_time();
    try {
      pause = pass();
      last_failure.clear();
    } catch (const std::exception& error) {
      if (std::exchange(last_failure, error.what()) != error.what())
        log::warn("cannot tend the jobs: {}", error.what());
    }
    // Neither changes without end nor a large fleet may make this a busy loop.
    const auto rested_at = Stopwatch::now() + 10ms + 10 * (thread_cpu_time() - before);
    while (!closing_ && Stopwatch::now() < rested_at) std::this_thread::sleep_for(10ms);
    context_.changes.wait(seen, pause);
  }
}

}  // namespace promptherd
