#include "tests/sim/simulation.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "server/campaigns/control.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/losses.hpp"
#include "server/fleet/plan.hpp"
#include "server/fleet/record_verdict.hpp"
#include "server/store/migrate.hpp"
#include "tests/sim/invariants.hpp"
#include "tests/sim/sim_worker.hpp"
#include "tests/unit/campaigns.hpp"

namespace promptherd::sim {
namespace {

using Phase = ListedJob::Phase;

// A job as the scheduler knows it.
struct ClusterJob {
  ListedJob listed;
  std::optional<SimWorker> worker{};
};

struct LateCall {
  TimePoint due;
  JobId job = 0;
  wire::SyncRequest request;
};

class Simulation {
 public:
  explicit Simulation(std::uint64_t seed) : world_(seed), db_(":memory:") {
    migrate(db_);
    pool_.max_jobs = 1 + world_.below(4);
    has_bad_host_ = world_.below(2) == 0;
    for (int count = 1 + world_.below(2); count > 0; --count) submit_campaign();
  }

  std::string run() {
    const TimePoint start = world_.now;
    std::map<std::pair<CampaignId, std::int64_t>, std::string> results;
    std::int64_t changes = 0;
    while (!unfinished_campaigns(db_).empty() || count_live_jobs(db_) > 0) {
      if (world_.now - start > 24h) return "the work has not finished a day after the faults stopped";
      world_.faulty = world_.now - start < 3min;
      step();
      if (const auto total = db_.integer("SELECT total_changes()"); std::exchange(changes, total.value_or(0)) == total)
        continue;
      if (std::string breach = check_safety(db_, results); !breach.empty()) return breach;
    }
    return check_outcomes(db_);
  }

 private:
  void submit_campaign() {
    std::vector<std::string> texts;
    for (int count = 10 + world_.below(50); count > 0; --count) {
      constexpr std::array poisons = {fails, crashes, kills_job};
      texts.emplace_back(world_.below(25) == 0 ? poisons.at(static_cast<std::size_t>(world_.below(3))) : good);
    }
    // A stretch of bad prompts, anywhere, that is long enough to make a host suspect.
    if (world_.below(3) == 0) {
      const auto place = std::clamp<std::ptrdiff_t>(world_.below(80) - 15, 0, std::ssize(texts));
      texts.insert(texts.begin() + place, static_cast<std::size_t>(first_tolerance + world_.below(30)),
                   std::string(fails));
    }
    make_campaign(
        db_,
        {.command = "x", .pools = {pool_.name}, .chunk_size = 1 + world_.below(8), .max_attempts = 1 + world_.below(3)},
        texts, world_.now);
  }

  bool server_is_up() const { return world_.now >= listening_since_; }

  void step() {
    world_.now += tick;
    if (world_.fault(150)) listening_since_ = world_.now + world_.below(60) * 1s;
    if (world_.fault(100)) scheduler_back_at_ = world_.now + world_.below(60) * 1s;
    for (auto& [id, job] : cluster_) run_job(id, job);
    if (!server_is_up()) return;
    std::erase_if(late_calls_, [&](const LateCall& call) {
      return call.due <= world_.now && (deliver(call.job, call.request), true);
    });
    if (world_.fault(100)) pause_campaign(db_, 1);
    if (!world_.faulty || world_.fault(10)) db_.run("UPDATE campaigns SET paused = 0 WHERE paused");
    if (world_.now - lease_timeout >= listening_since_) rescue_workers(db_, world_.now - lease_timeout, world_.now);
    if (world_.now >= scheduler_back_at_) tend_jobs();
  }

  void run_job(JobId id, ClusterJob& job) {
    if (job.listed.phase == Phase::queued && world_.below(4) == 0) {
      const int place = world_.below(4);
      job.listed.phase = Phase::running;
      job.worker = SimWorker{.host = has_bad_host_ && place == 0 ? std::string(bad_host) : std::to_string(place),
                             .capacity = 1 + world_.below(4),
                             .busy_at = world_.now};
    }
    if (!job.worker) return;
    SimWorker& worker = *job.worker;
    if (world_.fault(80)) worker.leave("it was pre-empted");
    if (world_.now - worker.busy_at > pool_.idle_timeout) worker.leave("it was idle");
    if (world_.fault(80)) {
      end(job, "pre-empted without warning", true);
    } else if (world_.fault(150) || !worker.compute(world_)) {
      end(job, "killed", false);
    } else if (world_.fault(100)) {
      silent_until_[id] = world_.now + world_.below(60) * 1s;
    } else if (server_is_up() && world_.now >= silent_until_[id] && worker.wants_to_call(world_.now)) {
      call(id, job, worker);
    }
  }

  static void end(ClusterJob& job, const std::string& detail, bool interrupted) {
    job = {{.id = job.listed.id, .phase = Phase::ended, .detail = detail, .interrupted = interrupted}};
  }

  bool has_token(JobId id) {
    return db_.integer("SELECT 1 FROM jobs WHERE id = ?1 AND ended_at IS NULL", {id}).has_value();
  }

  // Empty if the worker was given up.
  std::optional<wire::SyncReply> deliver(JobId id, const wire::SyncRequest& request) {
    try {
      return has_token(id) ? std::optional(sync_worker(db_, id, request, world_.now).reply) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void call(JobId id, ClusterJob& job, SimWorker& worker) {
    if (!has_token(id)) {
      end(job, "disowned", false);
      return;
    }
    if (worker.id == 0) {
      worker.id =
          admit_worker(db_, id, {wire::protocol_version, std::to_string(worker.session), worker.host}, world_.now);
    }
    wire::SyncRequest request = worker.holdings.compose(500);
    request.worker = worker.id;
    if (world_.fault(15)) late_calls_.push_back({world_.now + world_.below(40) * 1s, id, request});
    if (world_.fault(15)) return;
    auto reply = deliver(id, request);
    if (world_.fault(15)) return;
    worker.called_at = world_.now;
    if (!reply) {
      worker.id = 0;
      ++worker.session;
      worker.holdings.forget_leases();
    } else if (!request.leaving.empty()) {
      end(job, "completed", false);
    } else {
      if (!reply->stop.empty()) worker.leave(reply->stop);
      worker.holdings.apply(request, std::move(*reply));
    }
  }

  void tend_jobs() {
    const Timeouts timeouts{heartbeat, lease_timeout, pool_.startup_timeout, listening_since_};
    for (const Job& job : live_jobs(db_, "")) {
      const auto known = cluster_.find(job.id);
      if (job.cancelled && known != cluster_.end()) end(known->second, "cancelled", true);
      // Now and then a listing leaves out a job that is alive.
      const ListedJob* listed = known == cluster_.end() || world_.fault(40) ? nullptr : &known->second.listed;
      record_verdict(db_, job, judge_job(job, listed, timeouts, world_.now), &pool_, "", world_.now);
    }
    const PoolPlan plan = plan_pool(pool_, measure_backlog(db_, pool_, world_.now), live_jobs(db_, ""),
                                    load_pool_health(db_, pool_), world_.now);
    for (const JobId id : plan.cancel) request_cancel(db_, id, "no work", world_.now);
    for (int count = 0; count < plan.submit; ++count) {
      const JobId id = record_job(db_, pool_, {"", std::to_string(++tokens_)}, world_.now).id;
      if (!world_.fault(15)) cluster_[id] = {{std::to_string(id)}};
    }
    std::erase_if(cluster_, [&](const auto& job) { return !job.second.worker && !has_token(job.first); });
  }

  World world_;
  Database db_;
  Pool pool_{.name = "p", .scheduler = "simulated", .idle_timeout = 10s};
  bool has_bad_host_ = false;
  int tokens_ = 0;
  TimePoint listening_since_;
  TimePoint scheduler_back_at_;
  std::map<JobId, ClusterJob> cluster_;
  std::map<JobId, TimePoint> silent_until_;
  std::vector<LateCall> late_calls_;
};

}  // namespace

std::string simulate(std::uint64_t seed) { return Simulation(seed).run(); }

}  // namespace promptherd::sim
