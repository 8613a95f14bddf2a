#include "worker/agent/work_queue.hpp"

#include <algorithm>
#include <ranges>

#include "worker/runners/runner.hpp"

namespace promptherd::worker {

Step WorkQueue::next_step(Occupancy occupancy) const {
  if (next() == nullptr || !can_work()) return Step::wait;
  const Attempt& attempt = next()->front();
  // Prompts of closed leases are not worth waiting for.
  if (engine_.key != attempt.lease->engine.key) return running_ == 0 ? Step::load : Step::wait;
  if (attempt.awaits_attachments()) return Step::wait;
  const int room = attempt.prompt.alone ? std::min(engine_.capacity, 1) : engine_.capacity;
  return occupancy.prompts < room && !occupancy.exclusive ? Step::start : Step::wait;
}

const std::deque<Attempt>* WorkQueue::next() const {
  const auto found = std::ranges::find_if(leases_, [](const auto& each) { return !each.second.waiting.empty(); });
  return found == leases_.end() ? nullptr : &found->second.waiting;
}

Attempt WorkQueue::start() {
  Held& held = leases_.at(next()->front().lease->id);
  Attempt attempt = std::move(held.waiting.front());
  held.waiting.pop_front();
  ++held.running;
  ++running_;
  --waiting_;
  return attempt;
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
  const auto found = leases_.find(attempt.lease->id);
  if (found == leases_.end() || found->second.lease != attempt.lease) return;
  --found->second.running;
  --running_;
  forget_if_spent(found->first);
}

void WorkQueue::put_back(const Attempt& attempt) {
  const auto found = leases_.find(attempt.lease->id);
  if (found == leases_.end() || found->second.lease != attempt.lease) return;
  Held& held = found->second;
  --held.running;
  --running_;
  held.waiting.push_front(attempt);
  ++waiting_;
  if (held.release || !draining_.empty())
    recall(held.release.value_or(wire::Release{.lease = found->first, .reason = draining_}));
}

void WorkQueue::fail_load(const std::string& engine_key, const std::string& reason, bool container_failed) {
  for (const LeaseId id : lease_ids()) {
    if (leases_.at(id).lease->engine.key == engine_key)
      recall({.lease = id, .reason = reason, .load_failed = true, .container_failed = container_failed});
  }
}

void WorkQueue::release_all(const std::string& reason) {
  for (const LeaseId id : lease_ids()) {
    outbox_.add(wire::Release{.lease = id, .reason = reason});
    forget(id);
  }
}

void WorkQueue::leave(const std::string& reason) {
  leaving_ = reason;
  release_all(reason);
}

void WorkQueue::drain(const std::string& reason) {
  if (draining_.empty()) draining_ = reason;
  for (const LeaseId lease : lease_ids()) recall({.lease = lease, .reason = draining_});
}

bool WorkQueue::has_attachments() const {
  return std::ranges::any_of(std::views::values(leases_), &Held::has_attachments);
}

bool WorkQueue::idles_for(const Attempt& attempt) const {
  return engine_.ready() && running_ == 0 && can_work() && &attempt == &next()->front();
}

const Attempt* WorkQueue::next_to_fetch() const {
  constexpr int least_ahead = 64;  // An engine that is loading has not said how many it takes.
  std::ptrdiff_t left = std::max(enough(), least_ahead);
  for (const auto& [id, held] : leases_) {
    const auto soon = held.waiting | std::views::take(held.has_attachments ? left : 0);
    if (const auto found = std::ranges::find_if(soon, &Attempt::awaits_attachments); found != soon.end())
      return &*found;
    left -= std::ssize(held.waiting);
    if (left <= 0) break;
  }
  return nullptr;
}

void WorkQueue::supply(Attempt attempt) {
  const auto held = leases_.find(attempt.lease->id);
  if (held == leases_.end() || held->second.lease != attempt.lease) return;
  std::deque<Attempt>& waiting = held->second.waiting;
  const auto found =
      std::ranges::find(waiting, attempt.prompt.index, [](const Attempt& each) { return each.prompt.index; });
  if (found != waiting.end()) *found = std::move(attempt);
}

int WorkQueue::want() const {
  if (!can_work()) return 0;
  // The server prefers the loaded engine, so asking just before a switch would bring a lease that switches back.
  if (engine_.key && leases_by_engine_.size() > leases_by_engine_.count(*engine_.key)) return 0;
  // A chunk may take hours, in which another worker could do the one that waited here. Asking along with the last
  // report also brings a failed chunk back to the worker that knows its suspects.
  if (engine_.whole_chunks) return has_run_dry() && !outbox_.is_uploading() ? 1 : 0;
  return std::max(0, enough() - running_ - waiting_);
}

bool WorkQueue::has_news() const {
  return outbox_.has_sendable() || want() > unmet_want_ || engine_.loads != told_loads_ ||
         engine_.ready() != told_ready_ || engine_.obstacle != told_obstacle_;
}

wire::SyncRequest WorkQueue::compose(std::size_t limit) const {
  const bool is_divisible = !leases_.empty() && !takes_whole_chunks(leases_.rbegin()->second.lease->engine);
  wire::SyncRequest request{.engine_key = engine_.key.value_or(""),
                            .engine_ready = engine_.ready(),
                            .loads = engine_.loads,
                            .want = want(),
                            .obstacle = engine_.obstacle,
                            .capacity = engine_.capacity,
                            .spare = is_divisible ? waiting_ : 0,
                            .prompt_ms = latency_.prompt_ms()};
  std::set<LeaseId> held = outbox_.leases();
  for (const LeaseId lease : lease_ids()) held.insert(lease);
  request.held.assign(held.begin(), held.end());
  outbox_.fill(request, limit);
  if (request.reports.size() + request.releases.size() == outbox_.size()) request.leaving = leaving_;
  const auto needs_facts = [&](const wire::Report& report) {
    return engine_.whole_chunks || !introduced_.contains(report.campaign);
  };
  if (engine_.loads != told_loads_ || std::ranges::any_of(request.reports, needs_facts)) request.engine = engine_.facts;
  return request;
}

void WorkQueue::apply(const wire::SyncRequest& request, wire::SyncReply reply) {
  unmet_want_ = request.want;
  if (std::exchange(told_loads_, request.loads) != request.loads) introduced_.clear();
  for (const wire::Report& report : request.reports) introduced_.insert(report.campaign);
  told_ready_ = request.engine_ready;
  told_obstacle_ = request.obstacle;
  const std::set<LeaseId> reported = outbox_.leases();
  for (wire::Lease& lease : reply.leases) {
    if (!lease.prompts.empty() && !leases_.contains(lease.id) && !reported.contains(lease.id)) add(std::move(lease));
  }
  outbox_.acknowledge(request);
  for (const LeaseId lease : reply.closed) forget(lease);
  for (const LeaseId lease : reply.recalled) recall({.lease = lease, .reason = "the server recalled it"});
  if (reply.give_back > 0) give_back(reply.give_back);
  if (!draining_.empty()) drain(draining_);
  if (!engine_.obstacle.empty()) release_all(engine_.obstacle);
  if (!leaving_.empty()) release_all(leaving_);
}

void WorkQueue::forget_leases() {
  for (const LeaseId id : lease_ids()) forget(id);
  unmet_want_ = 0;
}

void WorkQueue::add(wire::Lease lease) {
  std::vector<wire::Prompt> prompts = std::exchange(lease.prompts, {});
  ++leases_by_engine_[lease.engine.key];
  Held& held = leases_[lease.id];
  held.lease = std::make_shared<const wire::Lease>(std::move(lease));
  held.has_attachments = std::ranges::any_of(prompts, [](const auto& prompt) { return !prompt.attachments.empty(); });
  for (wire::Prompt& prompt : prompts) held.waiting.push_back({held.lease, std::move(prompt)});
  waiting_ += static_cast<int>(prompts.size());
  unmet_want_ = 0;
}

// Drops the lease's unstarted prompts.
void WorkQueue::recall(const wire::Release& release) {
  const auto found = leases_.find(release.lease);
  if (found == leases_.end() || found->second.waiting.empty()) return;
  waiting_ -= static_cast<int>(std::exchange(found->second.waiting, {}).size());
  found->second.release = release;
  forget_if_spent(release.lease);
}

// Releases up to `count` unstarted prompts at once, the newest first.
void WorkQueue::give_back(int count) {
  const std::vector<LeaseId> all = lease_ids();
  for (auto id = all.rbegin(); id != all.rend() && count > 0; ++id) {
    wire::Release release{.lease = *id};
    for (std::deque<Attempt>& waiting = leases_.at(*id).waiting; !waiting.empty() && count > 0; --count, --waiting_) {
      release.prompts.push_back(waiting.back().prompt.index);
      waiting.pop_back();
    }
    if (!release.prompts.empty()) outbox_.add(std::move(release));
    forget_if_spent(*id);
  }
}

void WorkQueue::forget_if_spent(LeaseId id) {
  const Held& held = leases_.at(id);
  if (!held.waiting.empty() || held.running > 0) return;
  if (held.release) outbox_.add(*held.release);
  forget(id);
}

void WorkQueue::forget(LeaseId id) {
  const auto found = leases_.find(id);
  if (found == leases_.end()) return;
  running_ -= found->second.running;
  waiting_ -= static_cast<int>(found->second.waiting.size());
  const auto count = leases_by_engine_.find(found->second.lease->engine.key);
  if (--count->second == 0) leases_by_engine_.erase(count);
  leases_.erase(found);
}

std::vector<LeaseId> WorkQueue::lease_ids() const {
  const auto ids = std::views::keys(leases_);
  return {ids.begin(), ids.end()};
}

}  // namespace promptherd::worker
