#include "server/fleet/record_verdict.hpp"

#include <fmt/format.h>

#include "server/campaigns/losses.hpp"
#include "server/fleet/exclusions.hpp"
#include "server/fleet/plan.hpp"

namespace promptherd {

using enum Verdict::Action;

namespace {

// A scheduler may put a job there all the same, and its worker then says only that it got no work.
std::string describe_excluded_host(Database& db, const Job& job, const Pool& pool, TimePoint now) {
  const ExcludedHosts excluded = find_excluded_hosts(db, pool.for_engines_of(job.gpus_per_engine), now);
  for (const std::string& host : db.texts("SELECT host FROM workers WHERE job_id = ?1", {job.id})) {
    if (excluded.contains(host)) return fmt::format(" landed on the excluded host {}", host);
  }
  return "";
}

}  // namespace

bool is_already_recorded(const Job& job, const Verdict& verdict) {
  if (verdict.action == doubt) return job.gone_since.has_value();
  return verdict.action == keep && !job.gone_since && job.state == verdict.state && job.reason == verdict.reason;
}

void record_verdict(Database& db, const Job& job, const Verdict& verdict, const Pool* pool,
                    const std::string& log_excerpt, TimePoint now) {
  if (is_already_recorded(job, verdict)) return;
  switch (verdict.action) {
    case keep:
      // Its worker may have called since the job was read.
      db.run(R"sql(UPDATE jobs SET state = ?2, reason = iif(cancelled_at IS NULL, ?3, reason),
                                   gone_since = NULL, started_at = iif(?2 = 'running', coalesce(started_at, ?4), NULL)
                   WHERE id = ?1 AND state = ?5)sql",
             {job.id, verdict.state, text_or_null(verdict.reason), now, job.state});
      break;
    case doubt: db.run("UPDATE jobs SET gone_since = ?2 WHERE id = ?1", {job.id, now}); break;
    case cancel: request_cancel(db, job.id, verdict.reason, now); break;
    case end:
      end_job(db, job.id, verdict.state, verdict.reason, now);
      if (verdict.excused) db.run("UPDATE jobs SET excused = 1 WHERE id = ?1", {job.id});
      rescue_workers(db, TimePoint(), now);
      break;
  }
  if (!verdict.code.empty()) db.run("UPDATE jobs SET code = ?2 WHERE id = ?1", {job.id, verdict.code});
  if (!verdict.trouble || pool == nullptr) return;
  // A worker that found nothing to do is no sign of trouble.
  if (job.workers.registered == 0 ||
      measure_backlog(db, pool->for_engines_of(job.gpus_per_engine), now).waiting_chunks > 0) {
    // A job that has left a log did run, though the reply to its submission was lost.
    const bool has_run = verdict.trouble == Trouble::limit && !log_excerpt.empty();
    record_trouble(db, *pool, has_run ? Trouble::broken : *verdict.trouble,
                   fmt::format("job {}{}: {}{}", job_label(job.id), describe_excluded_host(db, job, *pool, now),
                               verdict.reason, log_excerpt),
                   job.created_at, now);
  }
}

}  // namespace promptherd
