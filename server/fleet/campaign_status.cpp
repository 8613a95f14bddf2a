#include "server/fleet/campaign_status.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "server/campaigns/control.hpp"
#include "server/campaigns/hosts.hpp"

namespace promptherd {
namespace {

bool is_computing(Database& db, const Campaign& campaign) {
  constexpr std::string_view sql = R"sql(
    SELECT 1 FROM leases l INDEXED BY open_leases_by_chunk JOIN workers w ON w.id = l.worker_id
    WHERE l.campaign_id = ?1 AND l.outcome IS NULL AND w.engine_ready)sql";
  return db.integer(sql, {campaign.id}).has_value();
}

// Empty unless a worker of the pool has said what keeps it from working.
std::string describe_obstacle(Database& db, const Pool& pool) {
  Rows row = db.query(R"sql(SELECT w.host, w.reason FROM workers w JOIN jobs j ON j.id = w.job_id
                            WHERE w.state = 'running' AND w.reason IS NOT NULL AND j.pool = ?1 LIMIT 1)sql",
                      {pool.name});
  return row.next() ? fmt::format("the worker on {} {}", row.text("host"), row.text("reason")) : "";
}

std::string describe_jobs(const Pool& pool, const std::vector<Job>& jobs, const Fleet& fleet) {
  const auto first = [&](const auto& wanted) {
    return std::ranges::find_if(jobs,
                                [&](const Job& job) { return job.pool == pool.name && !job.cancelled && wanted(job); });
  };
  if (const auto silent = first([](const Job& job) { return job.started_at && job.workers.registered == 0; });
      silent != jobs.end()) {
    if (!silent->refusal.empty())
      return fmt::format("the server refused the worker of job {}: {}", job_label(silent->id), silent->refusal);
    if (wall_clock() - silent->started_at.value_or(TimePoint()) < 15s) return "a job is starting";
    return fmt::format("job {} started, and its worker has not called yet{}", job_label(silent->id),
                       fleet.files().log_excerpt(silent->id));
  }
  if (const auto queued = first([](const Job& job) { return job.state == "queued"; }); queued != jobs.end()) {
    const std::string avoided = shorten(join(queued->excluded_hosts, ", "), 200);
    return fmt::format("job {} is queued in pool {}{}{}", job_label(queued->id), pool.name,
                       avoided.empty() ? "" : ", and avoids " + avoided,
                       queued->reason.empty() ? "" : ": " + queued->reason);
  }
  if (first([](const Job& job) { return job.workers.running > job.workers.idle; }) != jobs.end()) {
    return fmt::format("the workers of pool {} are busy with other campaigns", pool.name);
  }
  return "waiting for a worker of pool " + pool.name;
}

// Whether a job that is on its way, or a worker that has not failed yet, may do better than the hosts so far.
bool has_untried_worker(Database& db, const Campaign& campaign) {
  const auto pools = db.texts(R"sql(
    SELECT j.pool FROM jobs j LEFT JOIN workers w ON w.job_id = j.id
    WHERE j.ended_at IS NULL AND j.cancelled_at IS NULL
      AND (w.id IS NULL OR w.state = 'running' AND w.host NOT IN (SELECT host FROM hosts WHERE campaign_id = ?1)))sql",
                              {campaign.id});
  return std::ranges::any_of(pools, [&](const std::string& pool) { return campaign.uses(pool); });
}

CampaignStatus status_while_paused(Database& db, const Campaign& campaign) {
  const std::string resume = "promptherd resume " + campaign_label(campaign.id);
  if (campaign.pause_reason == "engine_changed") {
    return {"blocked", fmt::format("the engine has changed since its first results, in {}. Undo that, or repeat "
                                   "`promptherd run` with --update to "
                                   "compute them again. `{} --keep-results` goes on with both versions.",
                                   shorten(join(campaign.changed_files, ", "), 1000), resume)};
  }
  if (campaign.pause_reason == "budget") {
    return {"paused", fmt::format("its budget of {:g} GPU hours is spent; `{} --max-gpu-hours H` sets a higher one",
                                  campaign.allocation.max_gpu_hours.value_or(0), resume)};
  }
  if (campaign.pause_reason == "pilot")
    return {"paused", fmt::format("its pilot has ended; `{}` runs the rest", resume)};
  Rows row = db.query("SELECT block_reason FROM campaigns WHERE id = ?1 AND block_reason IS NOT NULL", {campaign.id});
  if (!row.next()) return {"paused", fmt::format("`{}` continues it", resume)};
  const std::string block = row.text("block_reason");
  return {"paused", fmt::format("it was blocked: {}\nOnce that is mended, `{}` continues it", block, resume),
          std::nullopt, block};
}

CampaignStatus status_in_pool(Database& db, const std::string& name, const Campaign& campaign, const Config& config,
                              const Fleet& fleet) {
  if (!config.pools.contains(name)) {
    return {"blocked",
            fmt::format("pool '{}' is no longer in {}. Put it back, or run `promptherd resume {} --pool POOL`.", name,
                        config.file, campaign_label(campaign.id))};
  }
  const Pool& pool = config.pools.at(name);
  const std::vector<Job> jobs = live_jobs(db, pool.scheduler);
  const bool has_worker =
      std::ranges::any_of(jobs, [&](const Job& job) { return job.pool == name && job.workers.running > 0; });
  if (const PoolHealth health = load_pool_health(db, pool); health.breaker.failures > 0 && !has_worker) {
    return {
        health.is_blocked() ? "blocked" : "active",
        fmt::format("pool {} is {}: {}", name, health.is_blocked() ? "blocked" : "held back", health.breaker.reason),
        health.next_try()};
  }
  if (const std::string outage = fleet.outage(pool.scheduler); !outage.empty() && !jobs.empty())
    return {"active", outage};
  if (std::string obstacle = describe_obstacle(db, pool); !obstacle.empty()) return {"active", std::move(obstacle)};
  return {"active", describe_jobs(pool, jobs, fleet)};
}

CampaignStatus find_status(Database& db, const Campaign& campaign, const Config& config, const Fleet& fleet) {
  const std::string label = campaign_label(campaign.id);
  if (campaign.counts.unfinished() == 0) return {campaign.counts.state()};
  if (campaign.paused) return status_while_paused(db, campaign);
  if (const Breaker& loading = campaign.loading; loading.failures > 0) {
    return {loading.is_open() ? "blocked" : "active",
            fmt::format("the engine failed to start {}: {}", count_of(loading.failures, "time"), loading.reason),
            loading.next_try()};
  }
  const std::vector<HostHealth> hosts = health_of_hosts(db, campaign.id);
  if (const auto until = blocked_until(hosts); until && !has_untried_worker(db, campaign)) {
    const std::string others = hosts.size() > 1 ? " and " + count_of(std::ssize(hosts) - 1, "other host") : "";
    return {"blocked",
            fmt::format("every prompt fails on {}{}, and none was charged for it: {}", hosts.front().host, others,
                        hosts.front().exclusion.reason),
            until};
  }
  if (campaign.counts.running > 0) return {"active", is_computing(db, campaign) ? "" : "the engine is loading"};
  if (!fleet.is_awake())
    return {"active", fmt::format("nothing is working on it; `promptherd resume {}` continues it", label)};

  bool all_blocked = true;
  std::optional<TimePoint> next_try;
  std::vector<std::string> reasons;
  for (const HostHealth& host : hosts) {
    if (!host.gpu_failed || !host.is_resting(wall_clock())) continue;
    reasons.push_back(fmt::format("host {} is excluded for now, as {}", host.host, host.exclusion.reason));
  }
  for (const std::string& pool : campaign.spec.pools) {
    CampaignStatus status = status_in_pool(db, pool, campaign, config, fleet);
    all_blocked &= status.state == "blocked";
    if (status.next_try && (!next_try || status.next_try < next_try)) next_try = status.next_try;
    reasons.push_back(std::move(status.waiting));
  }
  return {all_blocked ? "blocked" : "active", join(reasons, "\n"), next_try};
}

}  // namespace

CampaignStatus status_of(Database& db, const Campaign& campaign, const Config& config, const Fleet& fleet) {
  CampaignStatus status = find_status(db, campaign, config, fleet);
  if (status.state == "blocked") status.block_reason = status.waiting;
  return status;
}

void pause_keeping_block(Database& db, CampaignId id, const Config& config, const Fleet& fleet) {
  pause_campaign(db, id, {}, status_of(db, load_campaign(db, id), config, fleet).block_reason);
}

}  // namespace promptherd
