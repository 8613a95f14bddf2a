#include "server/metrics/views.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "server/metrics/series.hpp"

namespace promptherd {
namespace {

Rows gpus_of(Database& db, JobId job) {
  return db.query(R"sql(SELECT m.*, joules AS energy_joules, w.host FROM meters m JOIN workers w ON w.id = m.worker_id
                        WHERE m.job_id = ?1 AND m.gpu IS NOT NULL ORDER BY m.id)sql",
                  {job});
}

Json view_gpus(Database& db, JobId job) {
  Json gpus = Json::array();
  for (Rows rows = gpus_of(db, job); rows.next();) {
    Json gpu = rows.parsed_json("gpu");
    gpu.update(rows.object({"host", "energy_joules", "energy_source", "sampled_at"}));
    gpu["worker"] = worker_label(rows.integer("worker_id"));
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

// Workers that run side by side give their mean, and what none of them accounts for is idle.
Json view_time(const Rows& job, const Rows& totals, TimePoint now) {
  const TimePoint end = job.optional_time("ended_at").value_or(totals.optional_time("reported_at").value_or(now));
  const TimePoint start = job.optional_time("started_at").value_or(job.has("ended_at") ? end : now);
  Json time = {{"queued_seconds", std::max(0.0, in_seconds(start - job.time("created_at")))},
               {"loading_seconds", nullptr},
               {"computing_seconds", nullptr},
               {"idle_seconds", nullptr}};
  if (!totals.has("reported_at")) return time;
  const double lanes = std::max(1.0, totals.real("lanes"));
  const double loading = totals.real("loading_seconds") / lanes;
  const double computing = totals.real("computing_seconds") / lanes;
  time["loading_seconds"] = loading;
  time["computing_seconds"] = computing;
  time["idle_seconds"] = std::max(0.0, in_seconds(end - start) - loading - computing);
  return time;
}

}  // namespace

Json view_campaign_energy(Database& db, CampaignId campaign) {
  // SQLite divides by 0 to NULL.
  Rows row = db.query(R"sql(
    SELECT joules, gpu_seconds, joules / metered_images AS joules_per_image,
           1000 * joules / metered_tokens AS joules_per_thousand_tokens
    FROM campaigns WHERE id = ?1)sql",
                      {campaign});
  return row.next() ? row.object({"joules", "gpu_seconds", "joules_per_image", "joules_per_thousand_tokens"}) : Json();
}

Json view_chunk_energy(Database& db, CampaignId campaign, std::int64_t chunk) {
  Rows row = db.query(
      R"sql(SELECT sum(joules) AS joules, sum(gpu_seconds) AS gpu_seconds FROM leases
                            WHERE campaign_id = ?1 AND chunk_index = ?2)sql",
      {campaign, chunk});
  row.next();
  return row.object({"joules", "gpu_seconds"});
}

Json view_job_usage(Database& db, const Rows& job, TimePoint now) {
  Rows totals = db.query(R"sql(
    SELECT max(reported_at) AS reported_at,
           count(DISTINCT coalesce(w.gpu, '')) * (SELECT gpus_per_engine FROM jobs WHERE id = ?1) AS lanes,
           sum(loading_seconds) AS loading_seconds, sum(computing_seconds) AS computing_seconds,
           sum(joules) AS joules, sum(idle_joules) AS idle_joules, sum(loading_joules) AS loading_joules,
           sum(gpu_seconds) AS gpu_seconds,
           iif(count(DISTINCT energy_source) > 1, 'mixed', max(energy_source)) AS source,
           sum(engine_cpu_seconds) AS cpu_seconds, max(engine_peak_bytes) AS peak_memory_bytes,
           max(problem) AS problem
    FROM meters m JOIN workers w ON w.id = m.worker_id WHERE m.job_id = ?1)sql",
                         {job.integer("id")});
  totals.next();
  return {{"time", view_time(job, totals, now)},
          {"energy", totals.object({"joules", "idle_joules", "loading_joules", "gpu_seconds", "source"})},
          {"engine", totals.object({"cpu_seconds", "peak_memory_bytes"})},
          {"gpus", view_gpus(db, job.integer("id"))},
          {"metrics_notice", totals.json_text("problem")}};
}

Json view_job_series(Database& db, JobId job) {
  Json gpus = Json::array();
  for (Rows rows = gpus_of(db, job); rows.next();) {
    const std::vector<Point> points = load_series(db, rows.integer("id"));
    Json series;
    for (std::size_t i = 0; i < wire::gauge_names.size(); ++i) {
      Json& values = series[wire::gauge_names.at(i)] = Json::array();
      for (const Point& point : points) {
        const std::optional<double> value = point.gauges.at(i);
        values.push_back(value ? Json(*value) : Json());
      }
    }
    const Json gpu = rows.parsed_json("gpu");
    gpus.push_back({{"uuid", gpu.at("uuid")},
                    {"name", gpu.at("name")},
                    {"worker", worker_label(rows.integer("worker_id"))},
                    {"times", names_of(points, [](const Point& point) { return format_time(point.time); })},
                    {"series", std::move(series)}});
  }
  return {{"gpus", std::move(gpus)}};
}

}  // namespace promptherd
