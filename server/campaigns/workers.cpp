#include "server/campaigns/workers.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/campaigns/hand_out.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/reports.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_reason_bytes = 4000;

Worker load_worker(Database& db, WorkerId id, JobId job) {
  Rows row = db.query(R"sql(
    SELECT j.pool, j.cancelled_at, j.cargo, w.engine_key, w.turn_since, w.loads, w.host
    FROM workers w JOIN jobs j ON j.id = w.job_id
    WHERE w.id = ?1 AND w.job_id = ?2 AND w.state = 'running')sql",
                      {id, job});
  if (!row.next()) fail(ErrorKind::not_found, "worker {} was given up. Register again.", worker_label(id));
  return {
      .id = id,
      .job = job,
      .pool = row.text("pool"),
      .host = row.text("host"),
      .job_cancelled = row.has("cancelled_at"),
      .engine_key = row.text_or_empty("engine_key"),
      .turn_since = row.optional_time("turn_since").value_or(TimePoint()),
      .loads = static_cast<int>(row.integer("loads")),
      .cargo = row.has("cargo") ? std::optional(row.parsed_json("cargo").get<std::set<std::string>>()) : std::nullopt};
}

void record_load_success(Database& db, CampaignId campaign) {
  db.run("UPDATE campaigns SET load_failures = 0 WHERE id = ?1 AND load_failures > 0", {campaign});
}

void record_load_time(Database& db, const Worker& worker, TimePoint now) {
  const std::vector<LeaseRecord> leases = open_leases(db, worker.id);
  // A later load may have begun long after its lease did.
  if (leases.empty() || worker.loads > 0) return;
  db.run("UPDATE campaigns SET load_ms = ?2 WHERE id = ?1", {leases.front().campaign, now - leases.front().started_at});
}

// Returns the campaigns that changed.
std::set<CampaignId> apply_reports(Database& db, const Worker& worker, const wire::SyncRequest& request,
                                   TimePoint now) {
  if (request.loads > worker.loads) record_load_time(db, worker, now);
  std::set<CampaignId> changed;
  int accepted = 0;
  for (const wire::Report& report : request.reports) {
    if (!accept_report(db, worker.job, report, now)) continue;
    ++accepted;
    if (changed.insert(report.campaign).second) record_load_success(db, report.campaign);
  }
  db.run(
      R"sql(UPDATE workers SET seen_at = ?2, engine_ready = ?3, loads = max(loads, ?4), reports = reports + ?5,
                               reason = ?6
            WHERE id = ?1)sql",
      {worker.id, now, request.engine_ready, request.loads, accepted,
       text_or_null(shorten(request.obstacle, max_reason_bytes))});
  return changed;
}

void apply_releases(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  for (const wire::Release& release : request.releases) {
    const auto lease = find_lease(db, release.lease, worker.job);
    // What a worker gives back as it ends was interrupted, and end_worker records it so.
    if (!lease || !lease->open || (!request.leaving.empty() && !release.load_failed)) continue;
    const std::string reason = shorten(release.reason, max_reason_bytes);
    take_back_lease(db, lease->id, release.load_failed ? "failed" : "released", reason, now);
    if (release.load_failed) record_load_failure(db, *lease, reason, now);
  }
}

void end_on_gpu_fault(Database& db, const Worker& worker, const std::string& fault, TimePoint now) {
  end_worker(db, worker.id, "left", fault, now, "host");
  for (const Campaign& campaign : unfinished_campaigns(db)) {
    if (campaign.uses(worker.pool)) note_gpu_fault(db, campaign.id, worker.host, fault, now);
  }
}

// Brings the worker's list of leases into line with ours.
void compare_leases(Database& db, const Worker& worker, const wire::SyncRequest& request, wire::SyncReply& reply,
                    TimePoint now) {
  std::set<LeaseId> unconfirmed(request.held.begin(), request.held.end());
  std::map<CampaignId, Campaign> campaigns;
  for (const LeaseRecord& lease : open_leases(db, worker.id)) {
    if (!campaigns.contains(lease.campaign)) campaigns[lease.campaign] = load_campaign(db, lease.campaign);
    const Campaign& campaign = campaigns[lease.campaign];
    if (unconfirmed.erase(lease.id) == 0) reply.leases.push_back(describe_lease(db, lease.id, campaign));
    if (campaign.paused || !campaign.uses(worker.pool) ||
        standing_of_host(db, campaign.id, worker.host).is_resting(now)) {
      reply.recalled.push_back(lease.id);
    }
  }
  reply.closed.assign(unconfirmed.begin(), unconfirmed.end());
  for (const auto& [id, campaign] : campaigns) {
    if (campaign.loading.failures > 0 && request.engine_ready && request.engine_key == campaign.engine().key) {
      record_load_success(db, id);
    }
  }
}

}  // namespace

WorkerId register_worker(Database& db, JobId job, const wire::Registration& registration, TimePoint now) {
  if (registration.protocol != wire::protocol_version) {
    refuse(
        "the worker speaks protocol {} and the server, of release {}, protocol {}. They cannot work together. Install "
        "both from one release, and restart the server with `promptherd stop`.",
        registration.protocol, PROMPTHERD_VERSION, wire::protocol_version);
  }
  db.run(R"sql(INSERT INTO workers (job_id, session, host, pid, gpu, registered_at, seen_at)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6) ON CONFLICT DO NOTHING)sql",
         {job, registration.session, shorten(registration.host, 255), registration.pid,
          text_or_null(shorten(registration.gpu, 255)), now});
  db.run(R"sql(UPDATE jobs SET state = 'running', reason = NULL, started_at = coalesce(started_at, ?2)
               WHERE id = ?1 AND ended_at IS NULL AND cancelled_at IS NULL)sql",
         {job, now});
  return db.integer("SELECT id FROM workers WHERE job_id = ?1 AND session = ?2", {job, registration.session})
      .value_or(0);
}

SyncOutcome sync_worker(Database& db, JobId job, const wire::SyncRequest& request, TimePoint now) {
  const Worker worker = load_worker(db, request.worker, job);
  SyncOutcome outcome{.pool = worker.pool};
  std::set<CampaignId> ended = apply_reports(db, worker, request, now);
  apply_releases(db, worker, request, now);

  wire::SyncReply& reply = outcome.reply;
  if (!request.leaving.empty() && request.usage && !request.usage->fault.empty()) {
    end_on_gpu_fault(db, worker, shorten(request.usage->fault, max_reason_bytes), now);
  } else if (!request.leaving.empty()) {
    end_worker(db, worker.id, "left", shorten(request.leaving, max_reason_bytes), now);
  } else if (worker.job_cancelled) {
    reply.stop = "its job was cancelled";
  } else {
    compare_leases(db, worker, request, reply, now);
    if (reply.leases.empty()) reply.leases = hand_out(db, worker, request, now);
  }

  for (const Campaign& campaign : unfinished_campaigns(db)) {
    ended.erase(campaign.id);
    outcome.pool_has_work |= campaign.wants_work() && campaign.uses(worker.pool);
  }
  outcome.newsworthy = !ended.empty() || !request.releases.empty() || !request.leaving.empty() ||
                       std::ranges::any_of(request.reports, [](const wire::Report& report) {
                         return report.outcome != wire::Outcome::done;
                       });
  return outcome;
}

void end_worker(Database& db, WorkerId id, std::string_view state, const std::string& reason, TimePoint now,
                std::string_view fault) {
  const std::vector<LeaseRecord> leases = open_leases(db, id);
  for (const LeaseRecord& lease : leases) {
    db.run(R"sql(INSERT OR IGNORE INTO attempts
                   (campaign_id, prompt_index, lease_id, host, outcome, fault, error, started_at, ended_at)
                 SELECT campaign_id, prompt_index, ?1, ?2, 'lost', ?6, ?3, ?4, ?5 FROM prompts WHERE lease_id = ?1)sql",
           {lease.id, lease.host, reason, lease.started_at, now, fault});
    take_back_lease(db, lease.id, "lost", reason, now);
  }
  db.run("UPDATE workers SET state = ?2, reason = ?3, interrupted = ?4, engine_ready = 0 WHERE id = ?1",
         {id, state, reason, !leases.empty()});
}

void record_load_failure(Database& db, const LeaseRecord& lease, const std::string& reason, TimePoint now) {
  Breaker loading = load_campaign(db, lease.campaign).loading;
  loading.record_failure(lease.started_at, reason, now);
  db.run("UPDATE campaigns SET load_failures = ?2, load_error = ?3, load_failed_at = ?4 WHERE id = ?1",
         {lease.campaign, loading.failures, loading.reason, loading.failed_at});
}

}  // namespace promptherd
