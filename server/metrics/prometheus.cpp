#include "server/metrics/prometheus.hpp"

#include <array>

#include "common/base/json_text.hpp"
#include "common/wire/usage.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/redaction.hpp"
#include "server/metrics/exposition.hpp"

namespace promptherd {
namespace {

// An older sample says nothing of the present.
constexpr Duration freshness = 30s;

constexpr std::array prompt_states = {"pending", "running", "done", "failed", "cancelled"};

// One of a GPU's figures, in the base unit that Prometheus wants.
struct GpuFigure {
  std::string_view key;
  Family family;
  double factor = 1;
};

constexpr std::array<GpuFigure, wire::gauge_names.size()> gpu_gauges = {{
    {"power_watts", {"gpu_power_watts", "Power that the GPU draws."}},
    {"memory_used_bytes", {"gpu_memory_used_bytes", "GPU memory in use."}},
    {"sm_percent", {"gpu_sm_utilization_ratio", "Share of the time in which a kernel ran."}, 0.01},
    {"memory_percent", {"gpu_memory_utilization_ratio", "Share of the time in which memory was accessed."}, 0.01},
    {"sm_clock_mhz", {"gpu_sm_clock_hertz", "Clock of the multiprocessors."}, 1e6},
    {"memory_clock_mhz", {"gpu_memory_clock_hertz", "Clock of the memory."}, 1e6},
    {"temperature_celsius", {"gpu_temperature_celsius", "Temperature of the die."}},
    {"pcie_rx_bytes_per_second", {"gpu_pcie_rx_bytes_per_second", "PCIe traffic to the GPU."}},
    {"pcie_tx_bytes_per_second", {"gpu_pcie_tx_bytes_per_second", "PCIe traffic from the GPU."}},
}};

constexpr std::array<GpuFigure, wire::counter_names.size()> gpu_counters = {{
    {"ecc_corrected_errors", {"gpu_ecc_corrected_errors_total", "Corrected memory errors during the job."}},
    {"ecc_uncorrected_errors", {"gpu_ecc_uncorrected_errors_total", "Uncorrected memory errors during the job."}},
    {"pcie_replays", {"gpu_pcie_replays_total", "PCIe replays during the job."}},
    {"xid_errors", {"gpu_xid_errors_total", "Xid events during the job."}},
    {"power_slowdown_seconds", {"gpu_power_slowdown_seconds_total", "Time in which the power limit slowed the GPU."}},
    {"thermal_slowdown_seconds", {"gpu_thermal_slowdown_seconds_total", "Time in which heat slowed the GPU."}},
    {"sync_boost_slowdown_seconds",
     {"gpu_sync_boost_slowdown_seconds_total", "Time in which sync boost slowed the GPU."}},
}};

Labels with(Labels labels, std::string_view name, std::string value) {
  labels.emplace_back(name, std::move(value));
  return labels;
}

void add_column(Exposition& out, const Family& family, const Labels& labels, const Rows& row, std::string_view column) {
  if (row.has(column)) out.add(family, labels, row.real(column));
}

void add_member(Exposition& out, const GpuFigure& figure, const Labels& labels, const Json* value) {
  if (value != nullptr) out.add(figure.family, labels, value->get<double>() * figure.factor);
}

void add_totals(Exposition& out, Database& db) {
  out.add({"build_info", "The server's release."}, {{"version", PROMPTHERD_VERSION}}, 1);
  Rows row = db.query(R"sql(
    SELECT total(pending) AS pending, total(running) AS running, total(done) AS done, total(failed) AS failed,
           total(cancelled) AS cancelled, total(pending + running > 0) AS unfinished,
           (SELECT count(*) FROM workers WHERE state = 'running') AS workers
    FROM campaigns)sql");
  row.next();
  for (const char* state : prompt_states)
    out.add({"prompts", "Prompts of all campaigns."}, {{"state", state}}, row.real(state));
  out.add({"unfinished_campaigns", "Campaigns with prompts left to compute."}, {}, row.real("unfinished"));
  out.add({"workers", "Workers that are running."}, {}, row.real("workers"));
}

void add_campaigns(Exposition& out, Database& db, int limit) {
  Rows rows = db.query(R"sql(
    SELECT * FROM campaigns ORDER BY pending + running > 0 DESC, id DESC LIMIT ?1)sql",
                       {limit});
  while (rows.next()) {
    const CampaignSpec spec = Campaign::from(rows).spec;
    const Labels labels = {{"campaign", campaign_label(rows.integer("id"))}};
    out.add({"campaign_info", "A campaign's name."}, with(labels, "name", public_name(spec.name, spec.shell_command())),
            1);
    for (const char* state : prompt_states) {
      out.add({"campaign_prompts", "A campaign's prompts."}, with(labels, "state", state), rows.real(state));
    }
    add_column(out, {"campaign_energy_joules", "GPU energy of a campaign's chunks."}, labels, rows, "joules");
    add_column(out, {"campaign_gpu_seconds", "GPU time of a campaign's chunks."}, labels, rows, "gpu_seconds");
    if (!rows.has("joules")) continue;
    add_column(out, {"campaign_metered_images", "Images that this energy made."}, labels, rows, "metered_images");
    add_column(out, {"campaign_metered_tokens", "Tokens that this energy made."}, labels, rows, "metered_tokens");
  }
}

void add_pools(Exposition& out, Database& db, int limit) {
  Rows rows = db.query(R"sql(
    SELECT pool, total(state IN ('submitting', 'queued')) AS queued, total(state = 'running') AS running,
           total(state = 'done') AS done, total(state = 'failed') AS failed, total(state = 'cancelled') AS cancelled,
           sum(joules) AS joules, sum(gpu_seconds) AS gpu_seconds, sum(cpu_seconds) AS cpu_seconds,
           sum(loading) AS loading, sum(computing) AS computing, sum(idle) AS idle
    FROM jobs j LEFT JOIN (
      SELECT job_id, sum(measured_joules) AS joules, sum(gpu_seconds) AS gpu_seconds,
             sum(engine_cpu_seconds) AS cpu_seconds, sum(loading_seconds) AS loading,
             sum(computing_seconds) AS computing, sum(idle_seconds) AS idle
      FROM meters GROUP BY job_id) ON job_id = j.id
    GROUP BY pool ORDER BY max(j.id) DESC LIMIT ?1)sql",
                       {limit});
  while (rows.next()) {
    const Labels labels = {{"pool", rows.text("pool")}};
    for (const char* state : {"queued", "running", "done", "failed", "cancelled"}) {
      out.add({"jobs", "A pool's jobs."}, with(labels, "state", state), rows.real(state));
    }
    for (const char* phase : {"loading", "computing", "idle"}) {
      add_column(out, {"pool_worker_seconds_total", "Time of a pool's workers."}, with(labels, "phase", phase), rows,
                 phase);
    }
    add_column(out, {"pool_energy_joules_total", "GPU energy of a pool's jobs."}, labels, rows, "joules");
    add_column(out, {"pool_gpu_seconds_total", "Time for which a pool's jobs held GPUs."}, labels, rows, "gpu_seconds");
    add_column(out, {"pool_engine_cpu_seconds_total", "CPU time of a pool's engines."}, labels, rows, "cpu_seconds");
  }
}

void add_gpus(Exposition& out, Database& db, TimePoint now, int limit) {
  Rows rows = db.query(R"sql(
    SELECT m.*, w.host, j.pool FROM workers w INDEXED BY running_workers JOIN jobs j ON j.id = w.job_id
    JOIN meters m ON m.job_id = w.job_id AND m.worker_id = w.id
    WHERE w.state = 'running' AND m.gpu IS NOT NULL GROUP BY w.id ORDER BY w.id DESC LIMIT ?1)sql",
                       {limit});
  while (rows.next()) {
    const Json gpu = rows.parsed_json("gpu");
    // Prometheus keeps the label `job` for itself.
    const Labels labels = {{"pool", rows.text("pool")},
                           {"job_id", job_label(rows.integer("job_id"))},
                           {"worker", worker_label(rows.integer("worker_id"))},
                           {"host", rows.text("host")},
                           {"uuid", text_or_empty(gpu, "uuid")}};
    out.add({"gpu_info", "A GPU's model and driver."},
            with(with(labels, "name", text_or_empty(gpu, "name")), "driver", text_or_empty(gpu, "driver")), 1);
    add_column(out, {"gpu_energy_joules_total", "GPU energy during the job."}, labels, rows, "measured_joules");
    add_column(out, {"gpu_engine_peak_memory_bytes", "Peak host memory of the GPU's engine."}, labels, rows,
               "engine_peak_bytes");
    add_member(out, {.family = {"gpu_memory_bytes", "GPU memory in all."}}, labels, find_member(gpu, "memory_bytes"));
    for (const GpuFigure& counter : gpu_counters)
      add_member(out, counter, labels, find_member(gpu.at("counters"), counter.key));
    if (rows.optional_time("sampled_at") < now - freshness) continue;
    for (const GpuFigure& gauge : gpu_gauges) {
      const Json* summary = find_member(gpu.at("gauges"), gauge.key);
      add_member(out, gauge, labels, summary == nullptr ? nullptr : find_member(*summary, "last"));
    }
  }
}

}  // namespace

std::string prometheus_metrics(Database& db, TimePoint now, const LabelLimits& limits) {
  Exposition out;
  add_totals(out, db);
  add_campaigns(out, db, limits.campaigns);
  add_pools(out, db, limits.pools);
  add_gpus(out, db, now, limits.gpus);
  return out.text();
}

}  // namespace promptherd
