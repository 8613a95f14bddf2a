#include "worker/agent/backlog.hpp"

#include <algorithm>
#include <stdexcept>

namespace promptherd::worker {

void Backlog::add(wire::Lease lease) {
  if (lease.prompts.empty() || holds(lease.id)) return;
  std::vector<wire::Prompt> prompts = std::exchange(lease.prompts, {});
  Entry& entry = entries_[lease.id];
  ++leases_by_engine_[lease.engine.key];
  entry.lease = std::make_shared<const wire::Lease>(std::move(lease));
  for (wire::Prompt& prompt : prompts) entry.waiting.push_back({entry.lease, std::move(prompt)});
  waiting_ += static_cast<int>(prompts.size());
}

const std::deque<Attempt>* Backlog::next() const {
  for (const auto& [id, entry] : entries_) {
    if (!entry.waiting.empty()) return &entry.waiting;
  }
  return nullptr;
}

Attempt Backlog::start() {
  for (auto& [id, entry] : entries_) {
    if (entry.waiting.empty()) continue;
    Attempt attempt = std::move(entry.waiting.front());
    entry.waiting.pop_front();
    ++entry.running;
    ++running_;
    --waiting_;
    return attempt;
  }
  throw std::logic_error("no prompt is waiting");
}

void Backlog::finish(const Attempt& attempt) {
  const auto found = entries_.find(attempt.lease->id);
  if (found == entries_.end() || found->second.lease != attempt.lease) return;
  --found->second.running;
  --running_;
  forget_if_spent(found);
}

void Backlog::recall(const wire::Release& release) {
  const auto found = entries_.find(release.lease);
  if (found == entries_.end() || found->second.waiting.empty()) return;
  waiting_ -= static_cast<int>(std::exchange(found->second.waiting, {}).size());
  found->second.release = release;
  forget_if_spent(found);
}

void Backlog::give_back(int count) {
  const std::vector<LeaseId> all = leases();
  for (auto id = all.rbegin(); id != all.rend() && count > 0; ++id) {
    const auto found = entries_.find(*id);
    wire::Release release{.lease = *id};
    for (std::deque<Attempt>& waiting = found->second.waiting; !waiting.empty() && count > 0; --count, --waiting_) {
      release.prompts.push_back(waiting.back().prompt.index);
      waiting.pop_back();
    }
    if (!release.prompts.empty()) owed_.push_back(std::move(release));
    forget_if_spent(found);
  }
}

void Backlog::close(LeaseId lease) {
  const auto found = entries_.find(lease);
  if (found == entries_.end()) return;
  running_ -= found->second.running;
  waiting_ -= static_cast<int>(found->second.waiting.size());
  const auto count = leases_by_engine_.find(found->second.lease->engine.key);
  if (--count->second == 0) leases_by_engine_.erase(count);
  entries_.erase(found);
}

void Backlog::abandon(const std::string& reason) {
  for (const LeaseId lease : leases()) {
    owed_.push_back({.lease = lease, .reason = reason});
    close(lease);
  }
}

void Backlog::forget_if_spent(Entries::iterator entry) {
  const Entry& held = entry->second;
  if (!held.waiting.empty() || held.running > 0) return;
  if (held.release) owed_.push_back(*held.release);
  close(entry->first);
}

std::vector<LeaseId> Backlog::leases() const {
  std::vector<LeaseId> ids;
  ids.reserve(entries_.size());
  for (const auto& [id, entry] : entries_) ids.push_back(id);
  return ids;
}

std::vector<LeaseId> Backlog::leases_for(const std::string& engine_key) const {
  std::vector<LeaseId> ids;
  for (const auto& [id, entry] : entries_) {
    if (entry.lease->engine.key == engine_key) ids.push_back(id);
  }
  return ids;
}

bool Backlog::needs_engine_other_than(const std::string& key) const {
  return leases_by_engine_.size() > leases_by_engine_.count(key);
}

}  // namespace promptherd::worker
