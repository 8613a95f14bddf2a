#include "server/campaigns/losses.hpp"

#include "server/campaigns/reports.hpp"

namespace promptherd {
namespace {

constexpr std::string_view lost_workers_sql = R"sql(
  SELECT w.id, w.job_id, w.engine_ready, j.ended_at, j.reason, j.excused OR j.cancelled_at IS NOT NULL AS excused
  FROM workers w JOIN jobs j ON j.id = w.job_id
  WHERE w.state = 'running' AND (j.ended_at IS NOT NULL OR w.seen_at < ?1))sql";

struct Loss {
  WorkerId worker = 0;
  JobId job = 0;
  bool engine_ready = false;
  bool excused = false;  // The scheduler or a person ended its job.
  std::string reason;
};

void assign_blame(Database& db, const Loss& loss, TimePoint now) {
  const std::vector<LeaseRecord> leases = open_leases(db, loss.worker);
  // A worker tells the server that its engine is ready before it starts a prompt, and serves its leases in order.
  if (!loss.engine_ready && !leases.empty()) {
    record_load_failure(db, leases.front(),
                        "its job died while the engine was loading, perhaps for lack of memory: " + loss.reason, now);
    return;
  }
  for (const LeaseRecord& lease : leases) {
    if (const auto isolated = isolated_prompt(db, lease.id)) {
      accept_report(db, loss.job,
                    {.lease = lease.id,
                     .campaign = lease.campaign,
                     .index = *isolated,
                     .error = "this prompt ran alone, and " + loss.reason,
                     .duration_ms = (now - lease.started_at).count()},
                    now);
    } else {
      db.run("UPDATE prompts SET losses = losses + 1 WHERE lease_id = ?1", {lease.id});
    }
  }
}

}  // namespace

int rescue_workers(Database& db, TimePoint silent_before, TimePoint now) {
  std::vector<Loss> losses;
  for (Rows rows = db.query(lost_workers_sql, {silent_before}); rows.next();) {
    const std::string cause =
        rows.has("ended_at") ? "its job ended: " + rows.text_or_empty("reason") : "it stopped calling the server";
    losses.push_back({rows.integer("id"), rows.integer("job_id"), rows.flag("engine_ready"), rows.flag("excused"),
                      "the worker was lost, as " + cause});
  }
  for (const Loss& loss : losses) {
    if (!loss.excused) assign_blame(db, loss, now);
    end_worker(db, loss.worker, "lost", loss.reason, now);
  }
  return static_cast<int>(losses.size());
}

bool any_worker_lost(Database& db, TimePoint silent_before) { return db.has_row(lost_workers_sql, {silent_before}); }

}  // namespace promptherd
