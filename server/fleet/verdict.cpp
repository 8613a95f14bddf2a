#include "server/fleet/verdict.hpp"

#include "common/base/text.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;
using enum Verdict::Action;
using Phase = ListedJob::Phase;

// A submission that timed out may still be on its way into the queue.
constexpr Duration time_to_appear = 10s;

Verdict judge_alive(const Job& job, const ListedJob& listed, const Patience& patience, TimePoint now) {
  const Crew& crew = job.crew;
  const auto silent_since = [&](TimePoint time) { return now - std::max(time, patience.listening_since); };
  if (job.cancelled) return {keep, job.state, job.reason};
  if (crew.running > 0) return {keep, "running"};
  if (listed.phase == Phase::stuck) return {cancel, "", "it can never start: " + listed.detail, Trouble::broken};
  if (listed.phase == Phase::queued) return {keep, "queued", listed.detail};
  if (crew.registered > 0 && silent_since(crew.last_seen) > 2 * patience.lease_timeout) {
    return {cancel, "", "its workers are gone, but it did not end"};
  }
  if (crew.registered == 0 && job.started_at && silent_since(*job.started_at) > patience.startup_timeout) {
    return {cancel, "",
            fmt::format("job started, worker never called within {}", format_duration(patience.startup_timeout)),
            Trouble::broken};
  }
  return {keep, "running"};
}

bool is_surely_gone(const Job& job, const ListedJob* listed, const Patience& patience, TimePoint now) {
  if (listed != nullptr && listed->certain) return true;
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
  if (crew.registered == 0) reason = "it ended before its worker called: " + reason;

  Verdict verdict{end, said_goodbye && !crew.interrupted ? "done" : "failed", reason};
  const bool not_its_fault = listed != nullptr ? listed->interrupted : job.scheduler_id.empty();
  if (crew.reports == 0) verdict.trouble = not_its_fault ? Trouble::interrupted : Trouble::broken;
  return verdict;
}

}  // namespace

Verdict judge_job(const Job& job, const ListedJob* listed, const Patience& patience, TimePoint now) {
  if (listed != nullptr && listed->phase != Phase::ended) return judge_alive(job, *listed, patience, now);
  return is_surely_gone(job, listed, patience, now) ? judge_ended(job, listed) : Verdict{doubt};
}

}  // namespace promptherd
