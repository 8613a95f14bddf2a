#include "server/fleet/jobs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "server/campaigns/allocation.hpp"
#include "server/campaigns/losses.hpp"

namespace promptherd {
namespace {

JobWorkers workers_of(Database& db, JobId job) {
  JobWorkers workers;
  Rows rows = db.query(R"sql(
    SELECT state, reason, interrupted, reports, seen_at, fault, loads = 0 AND NOT engine_ready AND engine_key IS NOT NULL AS loading,
           EXISTS (SELECT 1 FROM leases WHERE worker_id = w.id AND outcome IS NULL) AS busy
    FROM workers w WHERE job_id = ?1 ORDER BY id)sql",
                       {job});
  while (rows.next()) {
    const std::string state = rows.text("state");
    ++workers.registered;
    workers.running += state == "running" ? 1 : 0;
    workers.idle += state == "running" && !rows.flag("busy") ? 1 : 0;
    workers.left += state == "left" ? 1 : 0;
    workers.interrupted |= rows.flag("interrupted");
    workers.loading |= rows.flag("loading");
    if (rows.has("fault")) workers.fault = rows.text("fault");
    workers.reports += rows.integer("reports");
    workers.last_seen = std::max(workers.last_seen, rows.time("seen_at"));
    if (state == "left") workers.leave_reason = rows.text_or_empty("reason");
  }
  return workers;
}

std::vector<Job> load_jobs(Database& db, const std::string& scheduler, bool cancelled_only) {
  std::vector<Job> jobs;
  Rows rows = db.query(R"sql(
    SELECT id, name, pool, state, scheduler_id, cluster, reason, gone_since, started_at, created_at, cancelled_at,
           engine_keys, gpus_per_engine, coalesce(excluded_hosts, '[]') AS excluded_hosts, refusal
    FROM jobs INDEXED BY live_jobs
    WHERE ended_at IS NULL AND scheduler BETWEEN ?1 AND iif(?1 = '', '~', ?1) AND (cancelled_at IS NOT NULL OR NOT ?2))sql",
                       {scheduler, cancelled_only});
  while (rows.next()) {
    jobs.push_back({.id = rows.integer("id"),
                    .name = rows.text("name"),
                    .pool = rows.text("pool"),
                    .state = rows.text("state"),
                    .scheduler_id = rows.text_or_empty("scheduler_id"),
                    .cluster = rows.text_or_empty("cluster"),
                    .reason = rows.text_or_empty("reason"),
                    .gone_since = rows.optional_time("gone_since"),
                    .started_at = rows.optional_time("started_at"),
                    .created_at = rows.time("created_at"),
                    .cancelled = rows.has("cancelled_at"),
                    .cancelled_at = rows.optional_time("cancelled_at").value_or(TimePoint()),
                    .engine_keys = rows.has("engine_keys")
                                       ? std::optional(rows.parsed_json("engine_keys").get<std::vector<std::string>>())
                                       : std::nullopt,
                    .workers = workers_of(db, rows.integer("id")),
                    .gpus_per_engine = rows.integer("gpus_per_engine"),
                    .excluded_hosts = rows.parsed_json("excluded_hosts").get<std::vector<std::string>>(),
                    .refusal = rows.text_or_empty("refusal")});
  }
  std::ranges::sort(jobs, {}, &Job::id);
  return jobs;
}

}  // namespace

std::vector<Job> live_jobs(Database& db, const std::string& scheduler) { return load_jobs(db, scheduler, false); }

std::vector<Job> cancelled_jobs(Database& db, const std::string& scheduler) { return load_jobs(db, scheduler, true); }

std::int64_t count_live_jobs(Database& db) {
  return db.integer("SELECT count(*) FROM jobs WHERE ended_at IS NULL").value_or(0);
}

Job record_job(Database& db, const Pool& pool, const NewJob& job, TimePoint now) {
  const JobId id = db.insert(
      "INSERT INTO jobs (name, pool, scheduler, token_digest, created_at, cluster, engine_keys, gpus_per_engine, gpus) "
      "VALUES ('', ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
      {pool.name, pool.scheduler, sha256(job.token), now, text_or_null(job.cluster),
       job.engine_keys ? std::optional(dump_json(*job.engine_keys)) : std::nullopt, pool.gpus_per_engine, pool.gpus});
  const std::string name = fmt::format("{}{}-{}", job.prefix, job_label(id), random_hex(3));
  db.run("UPDATE jobs SET name = ?2, excluded_hosts = ?3 WHERE id = ?1",
         {id, name, json_or_null(Json(job.excluded_hosts))});
  return {.id = id,
          .name = name,
          .pool = pool.name,
          .state = "submitting",
          .cluster = job.cluster,
          .created_at = now,
          .excluded_hosts = job.excluded_hosts};
}

std::optional<JobId> job_with_token(Database& db, const std::string& token) {
  return db.integer("SELECT id FROM jobs WHERE token_digest = ?1 AND ended_at IS NULL", {sha256(token)});
}

std::string token_digest_from(Database& db, const std::string& start) {
  return db.text("SELECT token_digest FROM jobs WHERE token_digest >= ?1 ORDER BY token_digest LIMIT 1", {start});
}

void request_cancel(Database& db, JobId id, const std::string& reason, TimePoint now) {
  db.run("UPDATE jobs SET cancelled_at = ?3, reason = ?2 WHERE id = ?1 AND ended_at IS NULL AND cancelled_at IS NULL",
         {id, reason, now});
}

void end_job(Database& db, JobId id, std::string_view state, const std::string& reason, TimePoint now) {
  db.run("UPDATE jobs SET state = ?2, reason = ?3, ended_at = ?4 WHERE id = ?1 AND ended_at IS NULL",
         {id, state, reason, now});
  settle_job(db, id);
}

void disown_jobs(Database& db, const std::string& reason, TimePoint now) {
  db.run("UPDATE jobs SET state = 'cancelled', reason = ?1, excused = 1, ended_at = ?2 WHERE ended_at IS NULL",
         {reason, now});
  rescue_workers(db, TimePoint(), now);
}

bool job_exists(Database& db, JobId id) { return db.has_row("SELECT 1 FROM jobs WHERE id = ?1", {id}); }

WorkerId admit_worker(Database& db, JobId job, const wire::Registration& registration, TimePoint now) {
  const WorkerId worker = register_worker(db, job, registration, now);
  db.run(R"sql(UPDATE jobs SET state = 'running', reason = NULL, started_at = coalesce(started_at, ?2)
               WHERE id = ?1 AND ended_at IS NULL AND cancelled_at IS NULL)sql",
         {job, now});
  return worker;
}

void note_refusal(Database& db, JobId job, const std::string& reason) {
  db.run("UPDATE jobs SET refusal = ?2 WHERE id = ?1 AND ended_at IS NULL", {job, shorten(reason, 1000)});
}

}  // namespace promptherd
