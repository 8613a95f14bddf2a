#include "worker/agent/backlog.hpp"

#include <algorithm>
#include <stdexcept>

namespace promptherd::worker {

void Backlog::add(wire::Lease lease) {
  std::vector<wire::Prompt> prompts = std::exchange(lease.prompts, {});
  Entry& entry = entries_.emplace_back();
  entry.lease = std::make_shared<const wire::Lease>(std::move(lease));
  for (wire::Prompt& prompt : prompts) entry.waiting.push_back({entry.lease, std::move(prompt)});
}

const Task* Backlog::next() const {
  for (const Entry& entry : entries_) {
    if (!entry.waiting.empty()) return &entry.waiting.front();
  }
  return nullptr;
}

Task Backlog::start() {
  for (Entry& entry : entries_) {
    if (entry.waiting.empty()) continue;
    Task task = std::move(entry.waiting.front());
    entry.waiting.pop_front();
    ++entry.running;
    return task;
  }
  throw std::logic_error("no prompt is waiting");
}

void Backlog::finish(const Task& task) {
  for (Entry& entry : entries_) {
    if (entry.lease == task.lease) --entry.running;
  }
}

void Backlog::recall(const wire::Release& release) {
  for (Entry& entry : entries_) {
    if (entry.lease->id != release.lease || entry.waiting.empty()) continue;
    entry.waiting.clear();
    entry.release = release;
  }
}

void Backlog::close(LeaseId lease) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.lease->id == lease; });
}

std::vector<wire::Release> Backlog::settle() {
  const auto spent = [](const Entry& entry) { return entry.waiting.empty() && entry.running == 0; };
  std::vector<wire::Release> releases;
  for (const Entry& entry : entries_) {
    if (spent(entry) && entry.release) releases.push_back(*entry.release);
  }
  std::erase_if(entries_, spent);
  return releases;
}

std::vector<wire::Release> Backlog::abandon(const std::string& reason) {
  std::vector<wire::Release> releases;
  for (const LeaseId lease : leases()) releases.push_back({.lease = lease, .reason = reason});
  entries_.clear();
  return releases;
}

std::vector<LeaseId> Backlog::leases() const {
  std::vector<LeaseId> ids;
  ids.reserve(entries_.size());
  for (const Entry& entry : entries_) ids.push_back(entry.lease->id);
  return ids;
}

std::vector<LeaseId> Backlog::leases_for(const std::string& engine_key) const {
  std::vector<LeaseId> ids;
  for (const Entry& entry : entries_) {
    if (entry.lease->engine.key == engine_key) ids.push_back(entry.lease->id);
  }
  return ids;
}

bool Backlog::holds(LeaseId lease) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.lease->id == lease; });
}

int Backlog::running() const {
  int count = 0;
  for (const Entry& entry : entries_) count += entry.running;
  return count;
}

int Backlog::unfinished() const {
  int count = running();
  for (const Entry& entry : entries_) count += static_cast<int>(entry.waiting.size());
  return count;
}

}  // namespace promptherd::worker
