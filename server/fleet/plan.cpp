#include "server/fleet/plan.hpp"

#include <algorithm>
#include <cmath>

#include "server/campaigns/hand_out.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/pilot.hpp"

namespace promptherd {
namespace {

bool can_serve(const Job& job, const std::set<std::string>& engines) {
  return job.engine_keys
             ? std::ranges::any_of(*job.engine_keys, [&](const std::string& key) { return engines.contains(key); })
             : !engines.empty();
}

void add_busy_time(Backlog& backlog, const Campaign& campaign, const Pool& pool) {
  backlog.load_time = std::max(backlog.load_time, campaign.load_time);
  if (!backlog.busy_time) return;
  const auto time = time_to_finish(campaign, pool.workers_per_job());
  const bool matters = time && *backlog.busy_time + *time < pool.max_walltime;
  backlog.busy_time = matters ? std::optional(*backlog.busy_time + *time) : std::nullopt;
}

Pool with_planned_walltime(Pool pool, const Backlog& backlog, const PoolHealth& health) {
  if (!pool.has_walltime_range()) return pool;
  // The last job may have been too short for a load or a prompt. Only a whole one can tell slow from hung.
  if (health.breaker.failures > 0 && health.trouble != Trouble::limit) {
    pool.min_walltime = pool.max_walltime = Duration();
    return pool;
  }
  // No job is so short that it would load for longer than it computes.
  pool.min_walltime = std::clamp(2 * backlog.load_time, pool.min_walltime, pool.max_walltime);
  if (backlog.busy_time) {
    // Prompts vary, and a job that ends too early costs another wait in the queue and another load.
    const Duration needed = std::chrono::ceil<std::chrono::minutes>(*backlog.busy_time * 5 / 4 + 1min);
    pool.walltime = std::clamp(needed, pool.min_walltime, pool.max_walltime);
  }
  return pool;
}

}  // namespace

std::int64_t workers_worth_adding(const Campaign& campaign, std::int64_t workers, TimePoint now) {
  const auto rate = campaign.pace.per_second();
  const Duration load = campaign.load_time;
  // A rate says nothing about workers that have stopped getting on.
  if (!rate || workers == 0 || load < 1s || now - campaign.progressed_at > load) return INT64_MAX;
  const double work_seconds = static_cast<double>(campaign.counts.unfinished() * workers) / *rate;
  return std::max<std::int64_t>(0, static_cast<std::int64_t>(work_seconds / in_seconds(load)) - workers);
}

std::optional<Duration> time_to_finish(const Campaign& campaign, int new_workers) {
  const auto rate = campaign.pace.per_second();
  const auto done = static_cast<double>(campaign.counts.done * campaign.spec.gpus_per_engine);
  if (!rate || done == 0) return std::nullopt;
  // What a prompt takes of one worker. The recent rate cannot say so once the workers that achieved it have gone.
  const double seconds_each =
      std::max(static_cast<double>(campaign.worker_count) / *rate, campaign.allocation.computing_seconds / done);
  if (seconds_each <= 0) return std::nullopt;
  const double share = std::ceil(static_cast<double>(campaign.counts.unfinished()) /
                                 static_cast<double>(campaign.worker_count + new_workers));
  return campaign.load_time + Duration(std::llround(1000 * share * seconds_each));
}

Backlog measure_backlog(Database& db, const Pool& pool, TimePoint now) {
  const std::int64_t most_workers = std::int64_t{pool.max_jobs} * pool.workers_per_job();
  Backlog backlog;
  if (pool.has_walltime_range()) backlog.busy_time = Duration();
  for_each_active_campaign(db, pool.name, [&](const Campaign& campaign) {
    if (campaign.spec.gpus_per_engine != pool.gpus_per_engine) return true;
    const Breaker& loading = campaign.loading;
    if (loading.is_open() && !loading.is_due(now)) return true;
    if (backlog.wanted.insert(campaign.engine_key).second) backlog.engines.push_back(campaign.engine());
    const auto blocked = blocked_until(health_of_hosts(db, campaign.id));
    if (!may_load(campaign, now) || blocked > now) return true;
    const std::int64_t limit = std::min(loading.failures > 0 || blocked ? 1 : most_workers,
                                        workers_worth_adding(campaign, campaign.worker_count, now));
    const std::int64_t chunks =
        campaign.piloting ? std::min(limit, pilot_backlog(db, campaign)) : waiting_chunks(db, campaign.id, limit);
    backlog.waiting_chunks += chunks;
    if (chunks > 0) backlog.waiting.insert(campaign.engine_key);
    add_busy_time(backlog, campaign, pool);
    // More would change no plan, unless each campaign bears on a job's files, size or time.
    return backlog.waiting_chunks < most_workers || !pool.shared_filesystem || pool.sizes_jobs ||
           backlog.busy_time.has_value();
  });
  return backlog;
}

PoolPlan plan_pool(const Pool& pool, const Backlog& backlog, std::span<const Job> jobs, const PoolHealth& health,
                   TimePoint now) {
  PoolPlan plan;
  const int per_job = pool.workers_per_job();
  std::int64_t unclaimed = backlog.waiting_chunks;
  int room = pool.max_jobs;
  bool probing = false;
  for (const Job& job : jobs) {
    if (job.pool != pool.name) continue;
    --room;
    if (job.cancelled || job.gone_since) continue;
    probing |= job.created_at > health.breaker.failed_at;
    const bool is_idle = job.workers.running > 0 && job.workers.idle == job.workers.running;
    if (job.gpus_per_engine != pool.gpus_per_engine) {
      if (is_idle && backlog.waiting_chunks > 0) plan.cancel.push_back(job.id);
      continue;
    }
    if (can_serve(job, backlog.waiting)) unclaimed -= job.awaits_worker() ? per_job : job.workers.idle;
    // Idle workers leave by themselves, but not soon enough if work waits for which they carry no files.
    const bool in_the_way = backlog.waiting_chunks > 0 && is_idle;
    if (!can_serve(job, backlog.wanted) && (job.awaits_worker() || in_the_way)) plan.cancel.push_back(job.id);
  }
  if (health.breaker.failures > 0) room = probing || now < health.next_try() ? 0 : std::min(room, 1);
  plan.submit =
      static_cast<int>(std::max<std::int64_t>(0, std::min<std::int64_t>(room, (unclaimed + per_job - 1) / per_job)));
  if (plan.submit > 0) plan.pool = with_planned_walltime(pool, backlog, health);
  return plan;
}

}  // namespace promptherd
