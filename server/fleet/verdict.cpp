#include "server/fleet/verdict.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"

namespace promptherd {
namespace {

using enum Verdict::Action;
using Phase = ListedJob::Phase;

// A submission that timed out may still be on its way into the queue.
constexpr Duration time_to_appear = 10s;

// A job on a node that has died may stay listed for hours after it is cancelled.
constexpr Duration time_to_go = 5min;

Verdict judge_alive(const Job& job, const ListedJob& listed, const Timeouts& timeouts, TimePoint now) {
  const JobWorkers& workers = job.workers;
  const auto silent_since = [&](TimePoint time) { return now - std::max(time, timeouts.listening_since); };
  if (job.cancelled) {
    const bool lingers = workers.running == 0 && silent_since(job.cancelled_at) > time_to_go;
    return lingers ? Verdict{end, "cancelled", job.reason} : Verdict{keep, job.state, job.reason};
  }
  if (workers.running > 0) return {keep, "running"};
  if (listed.phase == Phase::stuck) {
    return {cancel,
            "",
            "it is stuck: " + listed.detail,
            workers.reports == 0 ? std::optional(Trouble::broken) : std::nullopt,
            false,
            "stuck"};
  }
  if (listed.phase == Phase::queued) return {keep, "queued", listed.detail};
  if (workers.registered > 0 &&
      silent_since(std::max(workers.last_seen, job.started_at.value_or(now))) > 2 * timeouts.lease_timeout) {
    return {cancel, "", "its workers are gone, but it did not end"};
  }
  if (workers.registered == 0 && job.started_at && silent_since(*job.started_at) > timeouts.startup_timeout) {
    return {cancel,
            "",
            fmt::format("job started, worker never called within {}", format_duration(timeouts.startup_timeout)),
            Trouble::broken,
            false,
            "never_called"};
  }
  return {keep, "running"};
}

bool is_surely_gone(const Job& job, const ListedJob* listed, const Timeouts& timeouts, TimePoint now) {
  if (listed != nullptr && (listed->certain || job.cancelled)) return true;
  // Heartbeats outrank the scheduler.
  if (job.workers.running > 0)
    return now - std::max(job.workers.last_seen, timeouts.listening_since) > 2 * timeouts.heartbeat;
  if (listed != nullptr || job.workers.registered > 0) return true;
  return job.gone_since && now - *job.gone_since >= time_to_appear;
}

Verdict judge_ended(const Job& job, const ListedJob* listed) {
  const JobWorkers& workers = job.workers;
  if (job.cancelled) return {end, "cancelled", job.reason};
  std::string reason = listed != nullptr ? listed->detail : "the scheduler does not list it";
  if (listed == nullptr && job.scheduler_id.empty() && !job.reason.empty()) reason = job.reason;
  const bool all_left = workers.registered > 0 && workers.left == workers.registered;
  if (all_left) reason = fmt::format("{}; {}", workers.leave_reason, reason);
  const bool from_outside = listed != nullptr ? listed->interrupted : job.scheduler_id.empty();
  if (workers.registered == 0)
    reason = (from_outside ? "it ended before its worker called: " : "job started, worker never called: ") + reason;

  Verdict verdict{end, all_left && !workers.interrupted ? "done" : "failed", reason};
  // A worker leaves with prompts in hand only when it is told to.
  const bool not_its_fault = from_outside || (all_left && workers.interrupted);
  if (workers.reports == 0) verdict.trouble = not_its_fault ? Trouble::interrupted : Trouble::broken;
  // Of a process that we merely saw die, nobody can say who killed it.
  verdict.excused = listed != nullptr && listed->interrupted && !listed->certain;
  return verdict;
}

}  // namespace

Verdict judge_job(const Job& job, const ListedJob* listed, const Timeouts& timeouts, TimePoint now) {
  if (listed != nullptr && listed->phase != Phase::ended) return judge_alive(job, *listed, timeouts, now);
  return is_surely_gone(job, listed, timeouts, now) ? judge_ended(job, listed) : Verdict{doubt};
}

}  // namespace promptherd
