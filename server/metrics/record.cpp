#include "server/metrics/record.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "common/base/text.hpp"
#include "server/campaigns/leases.hpp"
#include "server/metrics/series.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_name_bytes = 96;
constexpr std::size_t max_reason_bytes = 1000;

constexpr std::array<std::pair<const char*, double wire::Gauge::*>, 4> gauge_figures = {{{"min", &wire::Gauge::min},
                                                                                         {"mean", &wire::Gauge::mean},
                                                                                         {"max", &wire::Gauge::max},
                                                                                         {"last", &wire::Gauge::last}}};

template <class Value>
std::optional<Value> known_if(bool known, Value value) {
  return known ? std::optional(value) : std::nullopt;
}

Json text_or_unknown(const std::string& text, std::size_t max_bytes) {
  return text.empty() ? Json() : Json(shorten(text, max_bytes));
}

Json describe_gpu(const wire::Usage& usage) {
  const wire::GpuIdentity& gpu = usage.gpu;
  if (gpu.uuid.empty()) return {};
  Json gauges;
  for (const std::string_view name : wire::gauge_names) {
    const auto found = usage.gauges.find(std::string(name));
    const bool is_known = found != usage.gauges.end();
    Json& entry = gauges[name];
    for (const auto& [key, figure] : gauge_figures) entry[key] = is_known ? Json(found->second.*figure) : Json();
  }
  Json counters;
  for (const std::string_view name : wire::counter_names) {
    const auto found = usage.counters.find(std::string(name));
    Json& entry = counters[name];
    if (found == usage.counters.end()) continue;
    entry = name.ends_with("_seconds") ? Json(found->second) : Json(std::llround(found->second));
  }
  std::vector<std::int64_t> xids = usage.xids;
  xids.resize(std::min(xids.size(), wire::max_listed_xids));
  return {{"uuid", shorten(gpu.uuid, max_name_bytes)},
          {"name", text_or_unknown(gpu.name, max_name_bytes)},
          {"driver", text_or_unknown(gpu.driver, max_name_bytes)},
          {"memory_bytes", gpu.memory_bytes > 0 ? Json(gpu.memory_bytes) : Json()},
          {"share", gpu.share > 0 ? Json(gpu.share) : Json()},
          {"gauges", std::move(gauges)},
          {"counters", std::move(counters)},
          {"xids", xids},
          {"fault", text_or_unknown(usage.fault, max_reason_bytes)}};
}

// Returns the meter's id, unless the report is stale.
std::optional<std::int64_t> record_totals(Database& db, JobId job, WorkerId worker, const wire::Usage& usage,
                                          TimePoint now) {
  const bool metered = !usage.energy_source.empty();
  return db.integer(
      R"sql(
    INSERT INTO meters (job_id, name, worker_id, sequence, reported_at, loading_seconds, computing_seconds, idle_seconds,
                        engine_cpu_seconds, engine_peak_bytes, gpu_seconds, energy_source, joules, idle_joules,
                        loading_joules, measured_joules, gpu, problem)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18)
    ON CONFLICT (job_id, name) DO UPDATE SET
      worker_id = ?3, sequence = ?4, reported_at = ?5, loading_seconds = ?6, computing_seconds = ?7, idle_seconds = ?8,
      engine_cpu_seconds = ?9, engine_peak_bytes = ?10, gpu_seconds = ?11, energy_source = ?12, joules = ?13,
      idle_joules = ?14, loading_joules = ?15, measured_joules = ?16, gpu = ?17, problem = ?18
    WHERE sequence < ?4 RETURNING id)sql",
      {job, shorten(usage.meter, max_name_bytes), worker, usage.sequence, now, usage.loading_seconds,
       usage.computing_seconds, usage.idle_seconds, known_if(usage.engine_measured, usage.engine_cpu_seconds),
       known_if(usage.engine_measured, usage.engine_peak_bytes),
       known_if(usage.has_gpu, usage.loading_seconds + usage.computing_seconds + usage.idle_seconds),
       text_or_null(shorten(usage.energy_source, max_name_bytes)), known_if(metered, usage.joules),
       known_if(metered, usage.idle_joules), known_if(metered, usage.loading_joules),
       known_if(metered, usage.measured_joules), json_or_null(describe_gpu(usage)),
       text_or_null(shorten(usage.problem, max_reason_bytes))});
}

}  // namespace

void record_usage(Database& db, JobId job, WorkerId worker, const wire::Usage& usage, TimePoint now) {
  const auto meter = record_totals(db, job, worker, usage, now);
  if (!meter) return;
  for (const wire::LeaseUsage& lease : usage.leases) record_lease_usage(db, job, lease);
  add_samples(db, *meter, usage.samples, now);
}

}  // namespace promptherd
