#include "server/fleet/verdict.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;
using enum Verdict::Action;
using Phase = ListedJob::Phase;

// A submission that timed out may still be on its way into the queue.
constexpr Duration time_to_appear = 10s;

// A job on a node that has died may stay listed for hours after it is cancelled.
constexpr Duration time_to_go = 5min;

Verdict judge_alive(const Job& job, const ListedJob& listed, const Patience& patience, TimePoint now) {
  const Crew& crew = job.crew;
  const auto silent_since = [&](TimePoint time) { return now - std::max(time, patience.listening_since); };
  if (job.cancelled) {
    const bool lingers = crew.running == 0 && silent_since(job.cancelled_at) > time_to_go;
    return lingers ? Verdict{end, "cancelled", job.reason} : Verdict{keep, job.state, job.reason};
  }
  if (crew.running > 0) return {keep, "running"};
  if (listed.phase == Phase::stuck) {
    return {cancel,
            "",
            "it is stuck: " + listed.detail,
            crew.reports == 0 ? std::optional(Trouble::broken) : std::nullopt,
            false,
            "stuck"};
  }
  if (listed.phase == Phase::queued) return {keep, "queued", listed.detail};
  if (crew.registered > 0 &&
      silent_since(std::max(crew.last_seen, job.started_at.value_or(now))) > 2 * patience.lease_timeout) {
    return {cancel, "", "its workers are gone, but it did not end"};
  }
  if (crew.registered == 0 && job.started_at && silent_since(*job.started_at) > patience.startup_timeout) {
    return {cancel,
            "",
            fmt::format("job started, worker never called within {}", format_duration(patience.startup_timeout)),
            Trouble::broken,
            false,
            "never_called"};
  }
  return {keep, "running"};
}

bool is_surely_gone(const Job& job, const ListedJob* listed, const Patience& patience, TimePoint now) {
  if (listed != nullptr && (listed->certain || job.cancelled)) return true;
  // Heartbeats outrank the scheduler.
  if (job.crew.running > 0)
    return now - std::max(job.crew.last_seen, patience.listening_since) > 2 * patience.heartbeat;
  if (listed != nullptr || job.crew.registered > 0) return true;
  return job.gone_since && now - *job.gone_since >= time_to_appear;
}

Verdict judge_ended(const Job& job, const ListedJob* listed) {
  const Crew& crew = job.crew;
  if (job.cancelled) return {end, "cancelled", job.reason};
  std::string reason = listed != nullptr ? listed->detail : "the scheduler does not list it";
  if (listed == nullptr && job.scheduler_id.empty() && !job.reason.empty()) reason = job.reason;
  const bool said_goodbye = crew.registered > 0 && crew.left == crew.registered;
  if (said_goodbye) reason = fmt::format("{}; {}", crew.last_words, reason);
  const bool from_outside = listed != nullptr ? listed->interrupted : job.scheduler_id.empty();
  if (crew.registered == 0)
    reason = (from_outside ? "it ended before its worker called: " : "job started, worker never called: ") + reason;

  Verdict verdict{end, said_goodbye && !crew.interrupted ? "done" : "failed", reason};
  // A worker leaves with prompts in hand only when it is told to.
  const bool not_its_fault = from_outside || (said_goodbye && crew.interrupted);
  if (crew.reports == 0) verdict.trouble = not_its_fault ? Trouble::interrupted : Trouble::broken;
  // Of a process that we merely saw die, nobody can say who killed it.
  verdict.excused = listed != nullptr && listed->interrupted && !listed->certain;
  return verdict;
}

}  // namespace

Verdict judge_job(const Job& job, const ListedJob* listed, const Patience& patience, TimePoint now) {
  if (listed != nullptr && listed->phase != Phase::ended) return judge_alive(job, *listed, patience, now);
  return is_surely_gone(job, listed, patience, now) ? judge_ended(job, listed) : Verdict{doubt};
}

}  // namespace promptherd
