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

// What kept a job from doing any work, if its workers or the server know. Empty otherwise.
std::string known_fault(const Job& job) {
  if (job.workers.registered == 0 && !job.refusal.empty()) return "the server refused its worker: " + job.refusal;
  return job.workers.reports == 0 ? job.workers.fault : "";
}

Verdict judge_cancelled(const Job& job) {
  const std::string fault = known_fault(job);
  return fault.empty() ? Verdict{end, "cancelled", job.reason} : Verdict{end, "failed", fault};
}

Verdict judge_alive(const Job& job, const ListedJob& listed, const Timeouts& timeouts, TimePoint now) {
  const JobWorkers& workers = job.workers;
  const auto silent_since = [&](TimePoint time) { return now - std::max(time, timeouts.listening_since); };
  if (job.cancelled) {
    const bool lingers = workers.running == 0 && silent_since(job.cancelled_at) > time_to_go;
    return lingers ? judge_cancelled(job) : Verdict{keep, job.state, job.reason};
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
    if (!job.refusal.empty()) return {cancel, "", known_fault(job), Trouble::broken};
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

std::string how_it_ended(const Job& job, const ListedJob* listed) {
  if (listed != nullptr) return listed->detail;
  return job.scheduler_id.empty() && !job.reason.empty() ? job.reason : "the scheduler does not list it";
}

// A launch that the scheduler gives up can look just like a person's cancellation, so both count against the pool.
Verdict judge_without_worker(const Job& job, const ListedJob* listed) {
  const std::string how = how_it_ended(job, listed);
  if (!job.refusal.empty()) return {end, "failed", known_fault(job), Trouble::broken};
  if (listed == nullptr && job.scheduler_id.empty())
    return {end, "failed", "the scheduler was not seen to take it: " + how, Trouble::limit};
  if (listed == nullptr || !listed->interrupted)
    return {end, "failed", "job started, worker never called: " + how, Trouble::broken};
  return {end, "failed", "its worker never called, as the job could not be launched or someone ended it: " + how,
          Trouble::broken};
}

Verdict judge_ended(const Job& job, const ListedJob* listed) {
  const JobWorkers& workers = job.workers;
  if (job.cancelled) return judge_cancelled(job);
  if (workers.registered == 0) return judge_without_worker(job, listed);
  const bool all_left = workers.left == workers.registered;
  const bool from_outside = listed != nullptr ? listed->interrupted : job.scheduler_id.empty();

  Verdict verdict{end, "failed", how_it_ended(job, listed)};
  if (const std::string fault = known_fault(job); !fault.empty()) {
    verdict.reason = fault;
  } else if (all_left) {
    verdict.reason = fmt::format("{}; {}", workers.leave_reason, verdict.reason);
    if (!workers.interrupted) verdict.state = "done";
  } else if (workers.loading && workers.reports == 0) {
    verdict.reason += ", before its engine was ready";
  }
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
