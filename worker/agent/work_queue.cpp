#include "worker/agent/work_queue.hpp"

#include <algorithm>

#include "worker/runners/runner.hpp"

namespace promptherd::worker {

Step WorkQueue::next_step(Occupancy occupancy) const {
  if (next() == nullptr || !can_work()) return Step::wait;
  const Attempt& attempt = next()->front();
  // Prompts of closed leases are not worth waiting for.
  if (engine_.key != attempt.lease->engine.key) return backlog_.running() == 0 ? Step::load : Step::wait;
  const int room = attempt.prompt.alone ? std::min(engine_.capacity, 1) : engine_.capacity;
  return occupancy.prompts < room && !occupancy.exclusive ? Step::start : Step::wait;
}

void WorkQueue::set_engine(const EngineStatus& engine) {
  if (engine.key != engine_.key) latency_ = {};
  engine_ = engine;
}

void WorkQueue::finish(const Attempt& attempt, AttemptOutput output) {
  // Other failures may be the engine's or the host's, which should not then lease further ahead.
  const wire::Outcome outcome = output.report.outcome;
  if (outcome == wire::Outcome::done || outcome == wire::Outcome::refused) latency_.add(output.report.duration_ms);
  outbox_.add(std::move(output));
  backlog_.finish(attempt);
  settle();
}

void WorkQueue::fail_load(const std::string& engine_key, const std::string& reason) {
  for (const LeaseId lease : backlog_.leases_for(engine_key)) {
    backlog_.recall({.lease = lease, .reason = reason, .load_failed = true});
  }
  settle();
}

void WorkQueue::release_all(const std::string& reason) {
  backlog_.abandon(reason);
  settle();
}

void WorkQueue::leave(const std::string& reason) {
  leaving_ = reason;
  release_all(reason);
}

void WorkQueue::drain(const std::string& reason) {
  if (draining_.empty()) draining_ = reason;
  for (const LeaseId lease : backlog_.leases()) backlog_.recall({.lease = lease, .reason = draining_});
  settle();
}

int WorkQueue::want() const {
  if (!can_work()) return 0;
  // The server prefers the loaded engine, so asking just before a switch would bring a lease that switches back.
  if (engine_.key && backlog_.needs_engine_other_than(*engine_.key)) return 0;
  // A chunk may take hours, in which another worker could do the one that waited here. Asking along with the last
  // report also brings a failed chunk back to the worker that knows its suspects.
  if (engine_.whole_chunks) return backlog_.unfinished() == 0 && !outbox_.is_uploading() ? 1 : 0;
  const int enough = engine_.ready() ? 2 * engine_.capacity + latency_.prompts_ahead(engine_.capacity) : 1;
  return std::max(0, enough - backlog_.unfinished());
}

bool WorkQueue::has_news() const {
  return outbox_.has_sendable() || want() > unmet_want_ || engine_.loads != told_loads_ ||
         engine_.ready() != told_ready_ || engine_.obstacle != told_obstacle_;
}

wire::SyncRequest WorkQueue::compose(std::size_t limit) const {
  const wire::Lease* newest = backlog_.newest();
  wire::SyncRequest request{.engine_key = engine_.key.value_or(""),
                            .engine_ready = engine_.ready(),
                            .loads = engine_.loads,
                            .want = want(),
                            .obstacle = engine_.obstacle,
                            .capacity = engine_.capacity,
                            .spare = newest != nullptr && takes_whole_chunks(newest->engine) ? 0 : backlog_.waiting(),
                            .prompt_ms = latency_.prompt_ms()};
  std::set<LeaseId> held = outbox_.leases();
  for (const LeaseId lease : backlog_.leases()) held.insert(lease);
  request.held.assign(held.begin(), held.end());
  outbox_.fill(request, limit);
  if (request.reports.size() + request.releases.size() == outbox_.size()) request.leaving = leaving_;
  return request;
}

void WorkQueue::apply(const wire::SyncRequest& request, wire::SyncReply reply) {
  unmet_want_ = request.want;
  told_loads_ = request.loads;
  told_ready_ = request.engine_ready;
  told_obstacle_ = request.obstacle;
  const std::set<LeaseId> reported = outbox_.leases();
  for (wire::Lease& lease : reply.leases) {
    if (backlog_.holds(lease.id) || reported.contains(lease.id)) continue;
    if (!lease.prompts.empty()) unmet_want_ = 0;
    backlog_.add(std::move(lease));
  }
  outbox_.acknowledge(request);
  for (const LeaseId lease : reply.closed) backlog_.close(lease);
  for (const LeaseId lease : reply.recalled) backlog_.recall({.lease = lease, .reason = "the server recalled it"});
  if (reply.give_back > 0) backlog_.give_back(reply.give_back);
  settle();
  if (!draining_.empty()) drain(draining_);
  if (!engine_.obstacle.empty()) release_all(engine_.obstacle);
  if (!leaving_.empty()) release_all(leaving_);
}

void WorkQueue::forget_leases() {
  backlog_ = {};
  unmet_want_ = 0;
}

void WorkQueue::settle() {
  for (wire::Release& release : backlog_.take_owed()) outbox_.add(std::move(release));
}

}  // namespace promptherd::worker
