#include "server/fleet/views.hpp"

#include "common/base/error.hpp"
#include "common/base/json_text.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/metrics/views.hpp"

namespace promptherd {
namespace {

// A container that does not start shows up as a campaign whose engine does not.
Breaker container_trouble(Database& db, const Pool& pool) {
  for (const Campaign& campaign : unfinished_campaigns(db)) {
    const Breaker& loading = campaign.loading;
    if (campaign.uses(pool.name) && loading.failures > 0 && campaign.container_failed) return loading;
  }
  return {};
}

// The pool's state, and the reason for it or for the wait of its jobs.
std::pair<std::string, std::string> condition_of(Database& db, const Fleet& fleet, const Pool& pool,
                                                 const std::vector<Job>& jobs) {
  if (const PoolHealth health = load_pool_health(db, pool); health.breaker.failures > 0) {
    return {health.is_blocked() ? "blocked" : "failing", health.breaker.reason};
  }
  if (const Breaker loading = pool.container.runtime.empty() ? Breaker() : container_trouble(db, pool);
      loading.failures > 0) {
    return {loading.is_open() ? "blocked" : "failing", loading.reason};
  }
  if (std::string outage = fleet.outage(pool.scheduler); !jobs.empty() && !outage.empty()) return {"failing", outage};
  const auto queued = std::ranges::find(jobs, "queued", &Job::state);
  return {"ok", queued == jobs.end() ? "" : queued->reason};
}

Json view_job_row(Database& db, const Rows& job) {
  Rows workers = db.query(R"sql(
    SELECT json_group_array(DISTINCT host) AS hosts, total(loads) AS loads, total(reports) AS reports
    FROM workers WHERE job_id = ?1)sql",
                          {job.integer("id")});
  workers.next();
  Json view = {{"id", job_label(job.integer("id"))}};
  view.update(job.object({"name", "pool", "scheduler", "scheduler_id", "cluster", "state", "reason", "code",
                          "created_at", "started_at", "ended_at"}));
  view.update({{"hosts", workers.parsed_json("hosts")},
               {"excluded_hosts", job.has("excluded_hosts") ? job.parsed_json("excluded_hosts") : Json::array()},
               {"loads", workers.integer("loads")},
               {"prompts", workers.integer("reports")},
               {"accounting", job.parsed_json("accounting")}});
  view.update(view_job_usage(db, job, wall_clock()));
  return view;
}

Json view_worker(const Rows& row) {
  Json view = {{"id", worker_label(row.integer("id"))}, {"job", job_label(row.integer("job_id"))}};
  view.update(row.object({"host", "pid", "gpu", "state", "reason", "loads", "registered_at", "seen_at"}));
  view.update({{"engine_ready", row.flag("engine_ready")}, {"prompts", row.integer("reports")}});
  return view;
}

}  // namespace

Json view_pool(Database& db, const Fleet& fleet, const Pool& pool, bool is_default) {
  std::vector<Job> live = live_jobs(db, pool.scheduler);
  std::erase_if(live, [&](const Job& job) { return job.pool != pool.name; });
  const auto running = std::ranges::count(live, "running", &Job::state);
  const Json jobs = {{"queued", std::ssize(live) - running}, {"running", running}};
  const auto [state, reason] = condition_of(db, fleet, pool, live);
  const wire::Container& container = pool.container;
  return {{"name", pool.name},
          {"scheduler", pool.scheduler},
          {"queue", text_or_json_null(pool.queue)},
          {"gpus", pool.gpus},
          {"gpus_per_engine", pool.gpus_per_engine},
          {"engine", text_or_json_null(pool.engine)},
          {"device", pool.device},
          {"container",
           container.runtime.empty() ? Json() : Json{{"runtime", container.runtime}, {"image", container.image}}},
          {"shared_filesystem", pool.shared_filesystem},
          {"max_jobs", pool.max_jobs},
          {"default", is_default},
          {"jobs", jobs},
          {"state", state},
          {"reason", text_or_json_null(reason)}};
}

Json view_job(Database& db, JobId id) {
  Rows row = db.query("SELECT * FROM jobs WHERE id = ?1", {id});
  if (!row.next())
    fail(ErrorKind::not_found, "there is no job {}. `promptherd jobs` shows those that exist.", job_label(id));
  return view_job_row(db, row);
}

Page list_jobs(Database& db, PageRange range, const std::string& state, const std::string& pool,
               std::optional<CampaignId> campaign) {
  if (campaign) load_campaign(db, *campaign);
  Rows rows = db.query(R"sql(
    SELECT * FROM jobs
    WHERE id <= ?1 AND ?2 IN ('', state, iif(ended_at IS NULL, 'live', '')) AND ?3 IN ('', pool)
      AND (?4 IS NULL OR EXISTS (SELECT 1 FROM campaign_jobs WHERE campaign_id = ?4 AND job_id = jobs.id))
    ORDER BY id DESC)sql",
                       {range.cursor, state, pool, campaign});
  return fill_page(rows, "id", range.limit, [&](const Rows& row) { return view_job_row(db, row); });
}

Page list_workers(Database& db, PageRange range, const std::string& state) {
  Rows rows =
      db.query("SELECT * FROM workers WHERE id <= ?1 AND ?2 IN ('', state) ORDER BY id DESC", {range.cursor, state});
  return fill_page(rows, "id", range.limit, view_worker);
}

}  // namespace promptherd
