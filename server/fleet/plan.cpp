#include "server/fleet/plan.hpp"

#include <algorithm>

#include "server/campaigns/hand_out.hpp"

namespace promptherd {

Backlog measure_backlog(Database& db, const Pool& pool, TimePoint now) {
  Backlog backlog;
  for (const Campaign& campaign : unfinished_campaigns(db)) {
    if (campaign.paused || !campaign.uses(pool.name)) continue;
    const Breaker& loading = campaign.loading;
    backlog.has_work |= !loading.is_open() || loading.is_due(now);
    if (!may_load(db, campaign, now)) continue;
    const std::int64_t limit = loading.failures > 0 ? 1 : std::int64_t{pool.max_jobs} * pool.workers_per_job();
    backlog.waiting_chunks += waiting_chunks(db, campaign.id, limit);
  }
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
    unclaimed -= job.crew.registered == 0 ? per_job : job.crew.idle;
    probing |= job.created_at > health.breaker.failed_at;
    if (!backlog.has_work && job.crew.registered == 0) plan.cancel.push_back(job.id);
  }
  if (health.breaker.failures > 0) room = probing || now < health.next_try() ? 0 : std::min(room, 1);
  plan.submit =
      static_cast<int>(std::max<std::int64_t>(0, std::min<std::int64_t>(room, (unclaimed + per_job - 1) / per_job)));
  return plan;
}

}  // namespace promptherd
