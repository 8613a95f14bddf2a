// Routes that show pools, jobs and workers, and what they measure.

#include "common/base/error.hpp"
#include "server/api/replies.hpp"
#include "server/fleet/views.hpp"
#include "server/metrics/prometheus.hpp"
#include "server/metrics/views.hpp"

namespace promptherd::api {
namespace {

std::string default_pool_of(const Config& config) try { return config.choose_default_pool(); } catch (const Error&) {
  return "";
}

Response list_pools(Services& services, const Request& request) {
  const PageRange paging = range_in(request, 0);
  const auto config = services.config.reload();
  const std::string default_pool = default_pool_of(*config);
  return page_response(services.store.read([&](Database& db) {
    Json pools = Json::array();
    for (const auto& [name, pool] : config->pools)
      pools.push_back(view_pool(db, services.fleet, pool, name == default_pool));
    return page_of(pools, paging);
  }));
}

Response preview_job(Services& services, const Request& request) {
  const JobText text = services.fleet.preview(services.config.reload()->pool(request.path.at("name")));
  return http::json_response(
      {{"files", text.files}, {"submit", text.submit}, {"interactive", text_or_json_null(text.interactive)}});
}

Response send_jobs(Services& services, const Request& request) {
  const PageRange paging = range_in(request, newest);
  const std::string state =
      choice_in(request, "state", {"live", "submitting", "queued", "running", "done", "failed", "cancelled"});
  const std::string label = request.option("campaign");
  const auto campaign = label.empty() ? std::nullopt : std::optional(read_id(label, 'c', "campaign"));
  return page_response(services.store.read([&](Database& db) {
    const std::string pool = request.option("pool");
    // A pool that is no longer configured still has its jobs.
    if (!pool.empty() && list_jobs(db, {newest, 1}, "", pool, {}).items.empty()) services.config.current()->pool(pool);
    return list_jobs(db, paging, state, pool, campaign);
  }));
}

// Throws not_found.
JobId job_in(Services& services, const Request& request) {
  const JobId id = read_id(request.path.at("id"), 'j', "job");
  services.store.read(view_job, id);
  return id;
}

JobFolder folder_in(Services& services, const Request& request) {
  return services.fleet.files().folder_of(job_in(services, request));
}

Response show_job(Services& services, const Request& request) {
  const JobId id = read_id(request.path.at("id"), 'j', "job");
  services.fleet.accountant().fetch(id);
  return http::json_response(services.store.read(view_job, id));
}

Response show_series(Services& services, const Request& request) {
  return http::json_response(services.store.read(view_job_series, job_in(services, request)));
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

Response send_workers(Services& services, const Request& request) {
  const PageRange paging = range_in(request, newest);
  const std::string state = choice_in(request, "state", {"running", "left", "lost"});
  return page_response(services.store.read(list_workers, paging, state));
}

}  // namespace

void add_fleet_routes(RouteTable& table) {
  table.add("GET", "/pools", list_pools, {"cursor", "limit"});
  table.add("GET", "/pools/{name}/job", preview_job);
  table.add("GET", "/jobs", send_jobs, {"cursor", "limit", "state", "pool", "campaign"});
  table.add("GET", "/jobs/{id}", show_job);
  table.add("GET", "/jobs/{id}/metrics", show_series);
  table.add("GET", "/jobs/{id}/log", send_log, {"offset"});
  table.add("GET", "/jobs/{id}/script", send_script);
  table.add("GET", "/workers", send_workers, {"cursor", "limit", "state"});
  table.add_at("GET", "/metrics", http::Access::reader, send_metrics);
}

}  // namespace promptherd::api
