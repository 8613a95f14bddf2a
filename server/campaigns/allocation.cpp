#include "server/campaigns/allocation.hpp"

#include "server/campaigns/control.hpp"

namespace promptherd {
namespace {

void charge(Database& db, CampaignId campaign, JobId job, bool on_gpus, double seconds, double computing_seconds) {
  db.run(
      R"sql(UPDATE OR FAIL campaigns SET allocated_seconds = allocated_seconds + ?2, allocated_gpu_seconds = allocated_gpu_seconds + ?2 * ?3,
                                            computing_seconds = computing_seconds + ?4
               WHERE id = ?1)sql",
      {campaign, seconds, on_gpus, computing_seconds});
  db.run("UPDATE OR FAIL campaign_jobs SET seconds = seconds + ?3 WHERE campaign_id = ?1 AND job_id = ?2",
         {campaign, job, seconds});
}

void charge_until(Database& db, const Worker& worker, std::span<const CampaignId> campaigns, Duration computing,
                  TimePoint now) {
  const auto since = db.integer("SELECT charged_until FROM workers WHERE id = ?1", {worker.id});
  const auto share = [&](Duration time) {
    return std::max(0.0, in_seconds(time)) * static_cast<double>(worker.job_has_gpus ? worker.gpus : 1) /
           static_cast<double>(campaigns.size());
  };
  const Duration time = since ? now - TimePoint(Duration(*since)) : computing;
  for (const CampaignId campaign : campaigns)
    charge(db, campaign, worker.job, worker.job_has_gpus, share(time), share(computing));
  db.run("UPDATE OR FAIL workers SET charged_until = ?2, last_campaign = ?3 WHERE id = ?1",
         {worker.id, now, campaigns.back()});
}

// The last that it had a lease of. A worker that has had none is idle for the sake of one that its job serves.
std::optional<CampaignId> last_campaign(Database& db, const Worker& worker) {
  if (worker.last_campaign) return worker.last_campaign;
  return db.integer("SELECT max(campaign_id) FROM campaign_jobs WHERE job_id = ?1", {worker.job});
}

}  // namespace

void charge_worker(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  std::vector<CampaignId> campaigns = db.integers(
      "SELECT DISTINCT campaign_id FROM leases INDEXED BY open_leases WHERE worker_id = ?1 AND outcome IS NULL",
      {worker.id});
  const bool was_computing =
      !campaigns.empty() && worker.engine_ready && (request.engine_ready || !request.reports.empty());
  if (campaigns.empty()) {
    // The figures of a campaign that has ended rest until the worker goes or moves on.
    const auto last = last_campaign(db, worker);
    if (!last || db.integer("SELECT pending + running FROM campaigns WHERE id = ?1", {*last}).value_or(0) == 0) return;
    campaigns = {*last};
  }
  charge_until(db, worker, campaigns, was_computing ? now - worker.seen_at : Duration(), now);
  for (const CampaignId campaign : campaigns) enforce_budget(db, campaign);
}

void charge_idle_time(Database& db, const Worker& worker, TimePoint now) {
  if (worker.last_campaign) charge_until(db, worker, std::array{*worker.last_campaign}, {}, now);
}

void settle_job(Database& db, JobId job) {
  // We learn of a job's end only at the next poll, so the farewells of its workers are nearer to it.
  Rows row = db.query(R"sql(
    SELECT gpus, max(gpus, 1) * coalesce(accounting ->> 'wall_seconds', (
             coalesce((SELECT iif(min(state = 'left'), max(seen_at), NULL) FROM workers WHERE job_id = ?1), ended_at) - started_at) / 1000.0, 0) AS allocated,
           (SELECT total(seconds) FROM campaign_jobs WHERE job_id = ?1) AS charged
    FROM jobs WHERE id = ?1 AND ended_at IS NOT NULL)sql",
                      {job});
  if (!row.next() || row.real("charged") <= 0) return;
  const double growth = row.real("allocated") / row.real("charged") - 1;
  const auto shares =
      db.collect([](const Rows& share) { return std::pair(share.integer("campaign_id"), share.real("seconds")); },
                 "SELECT campaign_id, seconds FROM campaign_jobs WHERE job_id = ?1", {job});
  // Schedulers count whole seconds, so a little less than was charged is no correction.
  if (growth < 0 && row.real("charged") - row.real("allocated") < std::max(1.0, row.real("gpus"))) return;
  for (const auto& [campaign, seconds] : shares) charge(db, campaign, job, row.flag("gpus"), seconds * growth, 0);
}

void enforce_budget(Database& db, CampaignId id) {
  if (db.has_row("SELECT 1 FROM campaigns WHERE id = ?1 AND NOT paused AND allocated_seconds >= 3600 * max_gpu_hours",
                 {id}))
    pause_campaign(db, id, "budget");
}

std::optional<Duration> time_to_budget(const Campaign& campaign) {
  const Allocation& allocation = campaign.allocation;
  if (!allocation.max_gpu_hours || campaign.paused) return std::nullopt;
  const auto lanes = std::max<std::int64_t>(campaign.worker_count, 1) * campaign.spec.gpus_per_engine;
  const double seconds = (3600 * *allocation.max_gpu_hours - allocation.seconds) / static_cast<double>(lanes);
  return Duration(std::llround(1000 * std::clamp(seconds, 0.01, 3600.0)));
}

Json view_gpu_hours(Database& db, const Campaign& campaign) {
  const Allocation& allocation = campaign.allocation;
  // A worker's own count is exact, where it has found its GPU.
  Rows row = db.query("SELECT gpu_seconds FROM campaigns WHERE id = ?1 AND gpu_seconds IS NOT NULL", {campaign.id});
  const double on_gpus = allocation.seconds > 0 ? allocation.gpu_seconds / allocation.seconds : 0;
  const double computing = row.next() ? row.real("gpu_seconds") : on_gpus * allocation.computing_seconds;
  return {{"allocated", std::max(allocation.gpu_seconds, computing) / 3600}, {"computing", computing / 3600}};
}

}  // namespace promptherd
