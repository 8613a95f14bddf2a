#include "server/campaigns/workers.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/campaigns/allocation.hpp"
#include "server/campaigns/hand_out.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/pilot.hpp"
#include "server/campaigns/reports.hpp"
#include "server/campaigns/sharing.hpp"
#include "server/campaigns/versions.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_reason_bytes = 4000;

Worker load_worker(Database& db, WorkerId id, JobId job) {
  Rows row = db.query(R"sql(
    SELECT j.pool, j.cancelled_at, j.engine_keys, j.gpus_per_engine, w.engine_key, w.turn_since, w.loads, w.host,
           j.gpus, w.engine_ready, w.seen_at, w.last_campaign
    FROM workers w JOIN jobs j ON j.id = w.job_id
    WHERE w.id = ?1 AND w.job_id = ?2 AND w.state = 'running')sql",
                      {id, job});
  if (!row.next()) fail(ErrorKind::not_found, "worker {} was given up. Register again.", worker_label(id));
  return {.id = id,
          .job = job,
          .pool = row.text("pool"),
          .host = row.text("host"),
          .job_cancelled = row.has("cancelled_at"),
          .engine_key = row.text_or_empty("engine_key"),
          .turn_since = row.optional_time("turn_since").value_or(TimePoint()),
          .loads = static_cast<int>(row.integer("loads")),
          .engine_keys = row.has("engine_keys")
                             ? std::optional(row.parsed_json("engine_keys").get<std::set<std::string>>())
                             : std::nullopt,
          .gpus = row.integer("gpus_per_engine"),
          .job_has_gpus = row.flag("gpus"),
          .engine_ready = row.flag("engine_ready"),
          .seen_at = row.time("seen_at"),
          .last_campaign = row.optional_integer("last_campaign")};
}

void record_load_success(Database& db, CampaignId campaign) {
  db.run("UPDATE campaigns SET load_failures = 0 WHERE id = ?1 AND load_failures > 0", {campaign});
}

// Its job has failed if it ends with such a fault and without any work done. An empty one ends it.
void record_worker_fault(Database& db, WorkerId worker, const std::string& fault) {
  db.run("UPDATE workers SET fault = ?2 WHERE id = ?1", {worker, text_or_null(fault)});
}

void record_load_time(Database& db, const Worker& worker, TimePoint now) {
  const std::vector<LeaseRecord> leases = open_leases(db, worker.id);
  // A later load may have begun long after its lease did.
  if (leases.empty() || worker.loads > 0) return;
  db.run("UPDATE campaigns SET load_ms = ?2 WHERE id = ?1", {leases.front().campaign, now - leases.front().started_at});
}

// Returns how many counted in each campaign.
std::map<CampaignId, int> apply_reports(Database& db, const Worker& worker, const wire::SyncRequest& request,
                                        TimePoint now) {
  if (request.loads > worker.loads) {
    record_load_time(db, worker, now);
    record_worker_fault(db, worker.id, "");
  }
  if (request.engine) note_engine_facts(db, request, *request.engine, now);
  std::map<CampaignId, int> accepted = accept_reports(db, worker.job, request.reports, now);
  int total = 0;
  for (const auto& [campaign, count] : accepted) {
    record_load_success(db, campaign);
    pause_if_pilot_is_over(db, campaign);
    total += count;
  }
  db.run(R"sql(UPDATE workers SET seen_at = ?2, engine_ready = ?3, loads = max(loads, ?4), reports = reports + ?5,
                                  reason = ?6, prompt_ms = ?7
               WHERE id = ?1)sql",
         {worker.id, now, request.engine_ready, request.loads, total,
          text_or_null(shorten(request.obstacle, max_reason_bytes)), request.prompt_ms});
  return accepted;
}

void apply_releases(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  for (const wire::Release& release : request.releases) {
    const std::string reason = shorten(release.reason, max_reason_bytes);
    if (release.load_failed) record_worker_fault(db, worker.id, reason);
    const auto lease = find_lease(db, release.lease, worker.job);
    // What a worker gives back as it ends was interrupted, and end_worker records it so.
    if (!lease || !lease->open || (!request.leaving.empty() && !release.load_failed)) continue;
    if (!release.prompts.empty()) {
      take_back_prompts(db, *lease, release, now);
      continue;
    }
    take_back_lease(db, lease->id, release.load_failed ? "failed" : "released", reason, now);
    if (release.load_failed) record_load_failure(db, *lease, reason, now, release.container_failed);
  }
}

void end_on_gpu_fault(Database& db, const Worker& worker, const std::string& fault, TimePoint now) {
  record_worker_fault(db, worker.id, fault);
  end_worker(db, worker.id, "left", fault, now, "host");
  for (const Campaign& campaign : unfinished_campaigns(db)) {
    if (campaign.uses(worker.pool)) note_gpu_fault(db, campaign.id, worker.host, fault, now);
  }
}

// Brings the worker's list of leases into line with ours.
void compare_leases(Database& db, const Worker& worker, const wire::SyncRequest& request, const HeldLeases& held,
                    std::span<Campaign> served, wire::SyncReply& reply, TimePoint now) {
  std::set<LeaseId> unconfirmed(request.held.begin(), request.held.end());
  for (Campaign& campaign : served) {
    const HostHealth host = health_of_host(db, campaign.id, worker.host);
    const bool is_recalled = !campaign.wants_work() || !campaign.uses(worker.pool) || host.is_resting(now);
    for (const auto& [lease, of] : held) {
      if (of != campaign.id) continue;
      if (unconfirmed.erase(lease) == 0) reply.leases.push_back(describe_lease(db, lease, campaign));
      if (is_recalled || (host.is_suspect() && !find_lease(db, lease, worker.job).value_or(LeaseRecord()).probe))
        reply.recalled.push_back(lease);
    }
    if (campaign.loading.failures > 0 && request.engine_ready && request.engine_key == campaign.engine_key) {
      record_load_success(db, campaign.id);
      campaign.loading.failures = 0;
    }
  }
  reply.closed.assign(unconfirmed.begin(), unconfirmed.end());
}

// Once nothing waits, a worker with prompts to spare calls often, so that nobody is idle for long beside it.
void ask_for_spare_prompts(Database& db, const wire::SyncRequest& request, const Campaign& campaign,
                           wire::SyncReply& reply) {
  const std::int64_t workers = count_running_workers(db);
  if (workers < 2 || campaign.piloting || waiting_chunks(db, campaign.id, 1) > 0) return;
  reply.next_call_ms = std::max<std::int64_t>(1000, 2 * workers);
  reply.give_back = prompts_to_give_back(db, campaign, request);
}

void give_work(Database& db, const Worker& worker, const wire::SyncRequest& request, wire::SyncReply& reply,
               TimePoint now) {
  const HeldLeases held = held_leases(db, worker.id);
  std::vector<Campaign> served;
  for (const auto& [lease, campaign] : held) {
    if (std::ranges::count(served, campaign, &Campaign::id) == 0) served.push_back(load_campaign(db, campaign));
  }
  compare_leases(db, worker, request, held, served, reply, now);
  if (reply.leases.empty()) reply.leases = hand_out(db, worker, request, held, served, now);
  if (held.empty() && !reply.leases.empty()) {
    charge_idle_time(db, worker, now);
    served.push_back(load_campaign(db, reply.leases.front().campaign));
  }
  const bool idle = request.want > 0 && held.empty() && reply.leases.empty();
  db.run("UPDATE workers SET idle = ?2 WHERE id = ?1 AND idle <> ?2", {worker.id, idle});
  if (request.spare > 0 && !held.empty() && reply.leases.empty() && reply.recalled.empty())
    ask_for_spare_prompts(db, request, *std::ranges::find(served, held.rbegin()->second, &Campaign::id), reply);
  // So that it starts no prompt after a budget is spent.
  for (const Campaign& campaign : served) {
    const auto left = time_to_budget(campaign);
    if (left && (reply.next_call_ms == 0 || left->count() < reply.next_call_ms)) reply.next_call_ms = left->count();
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
  const auto added = db.run(R"sql(
    INSERT INTO workers (job_id, session, host, pid, gpu, registered_at, seen_at, charged_until)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?6, coalesce(
      (SELECT max(charged_until) FROM workers WHERE job_id = ?1 AND gpu IS ?5 AND state <> 'running'),
      (SELECT started_at FROM jobs WHERE id = ?1), ?6))
    ON CONFLICT DO NOTHING)sql",
                            {job, registration.session, shorten(registration.host, 255), registration.pid,
                             text_or_null(shorten(registration.gpu, 255)), now});
  db.run("UPDATE census SET running_workers = running_workers + ?1", {added});
  return db.integer("SELECT id FROM workers WHERE job_id = ?1 AND session = ?2", {job, registration.session})
      .value_or(0);
}

Prospects prospects_of(Database& db, JobId job) {
  Rows row = db.query(R"sql(
    SELECT cancelled_at,
           EXISTS (SELECT 1 FROM campaigns INDEXED BY unfinished_campaigns
                   WHERE pending + running > 0 AND NOT paused AND instr(pools, json_quote(pool))) AS campaigns,
           EXISTS (SELECT 1 FROM campaigns INDEXED BY waiting_campaigns
                   WHERE pending > 0 AND NOT paused AND instr(pools, json_quote(pool))) AS pending,
           EXISTS (SELECT 1 FROM campaigns INDEXED BY spent_campaigns CROSS JOIN campaign_jobs ON campaign_id = campaigns.id
                   WHERE paused AND pause_reason = 'budget' AND pending > 0 AND job_id = ?1) AS spent
    FROM jobs WHERE id = ?1)sql",
                      {job});
  if (!row.next()) return {};
  return {row.flag("campaigns"), row.flag("pending"), row.has("cancelled_at"), row.flag("spent")};
}

std::int64_t count_running_workers(Database& db) {
  return db.integer("SELECT running_workers FROM census").value_or(0);
}

SyncOutcome sync_worker(Database& db, JobId job, const wire::SyncRequest& request, TimePoint now) {
  const Worker worker = load_worker(db, request.worker, job);
  SyncOutcome outcome{.pool = worker.pool};
  charge_worker(db, worker, request, now);
  const std::map<CampaignId, int> accepted = apply_reports(db, worker, request, now);
  apply_releases(db, worker, request, now);

  wire::SyncReply& reply = outcome.reply;

  if (!request.leaving.empty() && !request.gpu_fault().empty()) {
    end_on_gpu_fault(db, worker, shorten(request.gpu_fault(), max_reason_bytes), now);
  } else if (!request.leaving.empty()) {
    if (!request.obstacle.empty())
      record_worker_fault(db, worker.id, "its worker " + shorten(request.obstacle, max_reason_bytes));
    end_worker(db, worker.id, "left", shorten(request.leaving, max_reason_bytes), now);
  } else if (worker.job_cancelled) {
    reply.stop = "its job was cancelled";
  } else {
    give_work(db, worker, request, reply, now);
  }
  if (request.held.empty() && reply.leases.empty()) outcome.prospects = prospects_of(db, job);
  const auto has_ended = [&](const auto& campaign) {
    return db.integer("SELECT iif(paused, 0, pending) + running FROM campaigns WHERE id = ?1", {campaign.first}) == 0;
  };
  outcome.newsworthy = std::ranges::any_of(accepted, has_ended) || !request.releases.empty() ||
                       !request.leaving.empty() || std::ranges::any_of(request.reports, [](const wire::Report& report) {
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
  const auto ended = db.run(
      "UPDATE workers SET state = ?2, reason = ?3, interrupted = ?4, engine_ready = 0 WHERE id = ?1 AND state = "
      "'running'",
      {id, state, reason, !leases.empty()});
  db.run("UPDATE census SET running_workers = running_workers - ?1", {ended});
}

void record_load_failure(Database& db, const LeaseRecord& lease, const std::string& reason, TimePoint now,
                         bool in_container) {
  Breaker loading = load_campaign(db, lease.campaign).loading;
  loading.record_failure(lease.started_at, reason, now);
  db.run(
      "UPDATE campaigns SET load_failures = ?2, load_error = ?3, load_failed_at = ?4, load_in_container = ?5 "
      "WHERE id = ?1",
      {lease.campaign, loading.failures, loading.reason, loading.failed_at, in_container});
}

}  // namespace promptherd
