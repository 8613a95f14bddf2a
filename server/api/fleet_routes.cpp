// Routes that show pools, jobs and workers, and what they measure.
#include <algorithm>

#include "common/base/error.hpp"
#include "server/api/replies.hpp"
#include "server/metrics/prometheus.hpp"
#include "server/metrics/views.hpp"

namespace promptherd::api {
namespace {

using http::Request;
using http::Response;

std::string default_pool_of(const Config& config) try { return config.choose_default_pool(); } catch (const Error&) {
  return "";
}

// A container that does not start shows up as a campaign whose engine does not.
Breaker container_trouble(Database& db, const Pool& pool) {
  for (const Campaign& campaign : unfinished_campaigns(db)) {
    const Breaker& loading = campaign.loading;
    if (campaign.uses(pool.name) && loading.failures > 0 && loading.reason.starts_with("the container "))
      return loading;
  }
  return {};
}

// The pool's state, and the reason for it or for the wait of its jobs.
std::pair<std::string, std::string> condition_of(Services& services, Database& db, const Pool& pool,
                                                 const std::vector<Job>& jobs) {
  if (const PoolHealth health = load_pool_health(db, pool); health.breaker.failures > 0) {
    return {health.is_blocked() ? "blocked" : "failing", health.breaker.reason};
  }
  if (const Breaker loading = pool.container.runtime.empty() ? Breaker() : container_trouble(db, pool);
      loading.failures > 0) {
    return {loading.is_open() ? "blocked" : "failing", loading.reason};
  }
  if (std::string outage = services.fleet.outage(pool.scheduler); !jobs.empty() && !outage.empty())
    return {"failing", outage};
  const auto queued = std::ranges::find(jobs, "queued", &Job::state);
  return {"ok", queued == jobs.end() ? "" : queued->reason};
}

Json view_pool(Services& services, Database& db, const Pool& pool, bool is_default) {
  std::vector<Job> live = live_jobs(db, pool.scheduler);
  std::erase_if(live, [&](const Job& job) { return job.pool != pool.name; });
  const auto running = std::ranges::count(live, "running", &Job::state);
  const Json jobs = {{"queued", std::ssize(live) - running}, {"running", running}};
  const auto [state, reason] = condition_of(services, db, pool, live);
  const wire::Container& container = pool.container;
  return {{"name", pool.name},
          {"scheduler", pool.scheduler},
          {"queue", text_or_json_null(pool.queue)},
          {"gpus", pool.gpus},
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

Response list_pools(Services& services, const Request& request) {
  const Paging paging(request, 0);
  const auto config = services.config.reload();
  const std::string default_pool = default_pool_of(*config);
  return page_response(services.store.read([&](Database& db) {
    Json pools = Json::array();
    for (const auto& [name, pool] : config->pools) pools.push_back(view_pool(services, db, pool, name == default_pool));
    return page_of(pools, paging);
  }));
}

Response preview_job(Services& services, const Request& request) {
  const JobText text = services.fleet.preview(services.config.reload()->pool(request.path.at("name")));
  return http::json_response(
      {{"files", text.files}, {"submit", text.submit}, {"interactive", text_or_json_null(text.interactive)}});
}

Json view_job(Database& db, const Rows& job) {
  Rows crew = db.query(R"sql(
    SELECT json_group_array(DISTINCT host) AS hosts, total(loads) AS loads, total(reports) AS reports
    FROM workers WHERE job_id = ?1)sql",
                       {job.integer("id")});
  crew.next();
  Json view = {{"id", job_label(job.integer("id"))},
               {"name", job.text("name")},
               {"pool", job.text("pool")},
               {"scheduler", job.text("scheduler")},
               {"scheduler_id", job.json_text("scheduler_id")},
               {"cluster", job.json_text("cluster")},
               {"state", job.text("state")},
               {"reason", job.json_text("reason")},
               {"hosts", crew.parsed_json("hosts")},
               {"loads", crew.integer("loads")},
               {"prompts", crew.integer("reports")},
               {"created_at", job.json_time("created_at")},
               {"started_at", job.json_time("started_at")},
               {"ended_at", job.json_time("ended_at")},
               {"accounting", job.parsed_json("accounting")}};
  view.update(view_job_usage(db, job, wall_clock()));
  return view;
}

Response list_jobs(Services& services, const Request& request) {
  const Paging paging(request, newest);
  const std::string state =
      choice_in(request, "state", {"live", "submitting", "queued", "running", "done", "failed", "cancelled"});
  const std::string label = request.option("campaign");
  const auto campaign = label.empty() ? std::nullopt : std::optional(read_id(label, 'c', "campaign"));
  return page_response(services.store.read([&](Database& db) {
    if (campaign) load_campaign(db, *campaign);
    // A pool that is no longer configured still has its jobs.
    const std::string pool = request.option("pool");
    if (!pool.empty() && !db.integer("SELECT 1 FROM jobs WHERE pool = ?1", {pool}))
      services.config.current()->pool(pool);
    Rows rows = db.query(R"sql(
      SELECT * FROM jobs
      WHERE id <= ?1 AND ?2 IN ('', state, iif(ended_at IS NULL, 'live', '')) AND ?3 IN ('', pool)
        AND (?4 IS NULL OR EXISTS (SELECT 1 FROM campaign_jobs WHERE campaign_id = ?4 AND job_id = jobs.id))
      ORDER BY id DESC)sql",
                         {paging.cursor, state, pool, campaign});
    return fill_page(rows, "id", paging.limit, [&](const Rows& row) { return view_job(db, row); });
  }));
}

Json load_job(Services& services, JobId id) {
  return services.store.read([&](Database& db) {
    Rows row = db.query("SELECT * FROM jobs WHERE id = ?1", {id});
    if (!row.next())
      fail(ErrorKind::not_found, "there is no job {}. `promptherd jobs` shows those that exist.", job_label(id));
    return view_job(db, row);
  });
}

JobFolder folder_in(Services& services, const Request& request) {
  const JobId id = read_id(request.path.at("id"), 'j', "job");
  load_job(services, id);
  return services.fleet.files().folder_of(id);
}

Response show_job(Services& services, const Request& request) {
  const JobId id = read_id(request.path.at("id"), 'j', "job");
  services.fleet.accountant().fetch(id);
  return http::json_response(load_job(services, id));
}

Response show_series(Services& services, const Request& request) {
  const JobId id = read_id(request.path.at("id"), 'j', "job");
  load_job(services, id);
  return http::json_response(services.store.read([&](Database& db) { return view_job_series(db, id); }));
}

Response send_metrics(Services& services, const Request&) {
  return {200, "text/plain; version=0.0.4; charset=utf-8",
          services.store.read([](Database& db) { return prometheus_metrics(db, wall_clock()); })};
}

Response send_log(Services& services, const Request& request) {
  return log_response(folder_in(services, request).log(), request);
}

Response send_script(Services& services, const Request& request) {
  const JobFolder folder = folder_in(services, request);
  if (!fs::exists(folder.script()))
    fail(ErrorKind::not_found, "this job has no script: only the newest jobs keep theirs.");
  const std::string description = fs::exists(folder.description()) ? read_file(folder.description()) + "\n" : "";
  return {200, "text/plain; charset=utf-8", description + read_file(folder.script())};
}

Json view_worker(const Rows& row) {
  return {{"id", worker_label(row.integer("id"))},
          {"job", job_label(row.integer("job_id"))},
          {"host", row.text("host")},
          {"pid", row.integer("pid")},
          {"gpu", row.json_text("gpu")},
          {"state", row.text("state")},
          {"reason", row.json_text("reason")},
          {"engine_ready", row.flag("engine_ready")},
          {"loads", row.integer("loads")},
          {"prompts", row.integer("reports")},
          {"registered_at", row.json_time("registered_at")},
          {"seen_at", row.json_time("seen_at")}};
}

Response list_workers(Services& services, const Request& request) {
  const Paging paging(request, newest);
  const std::string state = choice_in(request, "state", {"running", "left", "lost"});
  return page_response(services.store.read([&](Database& db) {
    Rows rows =
        db.query("SELECT * FROM workers WHERE id <= ?1 AND ?2 IN ('', state) ORDER BY id DESC", {paging.cursor, state});
    return fill_page(rows, "id", paging.limit, view_worker);
  }));
}

}  // namespace

void add_fleet_routes(RouteTable& table) {
  table.add("GET", "/pools", list_pools, {"cursor", "limit"});
  table.add("GET", "/pools/{name}/job", preview_job);
  table.add("GET", "/jobs", list_jobs, {"cursor", "limit", "state", "pool", "campaign"});
  table.add("GET", "/jobs/{id}", show_job);
  table.add("GET", "/jobs/{id}/metrics", show_series);
  table.add("GET", "/jobs/{id}/log", send_log, {"offset"});
  table.add("GET", "/jobs/{id}/script", send_script);
  table.add("GET", "/workers", list_workers, {"cursor", "limit", "state"});
  table.add_at("GET", "/metrics", http::Access::reader, send_metrics);
}

}  // namespace promptherd::api
