#include "worker/runners/in_flight.hpp"

#include <algorithm>
#include <iterator>

namespace promptherd::worker {

void InFlight::credit_waiting(const std::deque<SentRequest>::iterator& advanced, Duration now) {
  using enum SentRequest::Phase;
  for (auto request = requests_.begin(); request != requests_.end(); ++request) {
    if (request->phase == waiting || (request->phase == unreported && request > advanced)) request->progressed_at = now;
  }
}

void InFlight::note_progress(const Progress& progress, Duration now) {
  using enum SentRequest::Phase;
  const auto has_advanced = [&](const SentRequest& request) { return progress.advanced.contains(request.id); };
  for (SentRequest& request : requests_) {
    if (has_advanced(request)) {
      request.phase = computing;
      request.progressed_at = now;
    } else if (progress.waiting) {
      request.phase = progress.waiting->contains(request.id) ? waiting : computing;
    }
  }
  if (const auto first = std::ranges::find_if(requests_, has_advanced); first != requests_.end())
    credit_waiting(first, now);
}

std::optional<SentRequest> InFlight::take(const std::string& id, Duration now) {
  const auto found = std::ranges::find(requests_, id, &SentRequest::id);
  if (found == requests_.end()) return std::nullopt;
  credit_waiting(found, now);
  SentRequest request = std::move(*found);
  requests_.erase(found);
  return request;
}

std::vector<SentRequest> InFlight::take_all() {
  std::vector<SentRequest> all(std::make_move_iterator(requests_.begin()), std::make_move_iterator(requests_.end()));
  requests_.clear();
  return all;
}

void InFlight::mark_garbled(const std::string& id, const std::string& problem, Duration now) {
  const auto found = std::ranges::find(requests_, id, &SentRequest::id);
  if (found == requests_.end()) return;
  if (!found->garbled_at) found->garbled_at = now;
  found->garbled_problem = problem;
}

std::vector<SentRequest> InFlight::take_garbled(Duration now) {
  const auto spent = [&](const SentRequest& request) {
    return request.garbled_at && now - *request.garbled_at >= garbled_grace;
  };
  std::vector<SentRequest> taken;
  std::ranges::copy_if(requests_, std::back_inserter(taken), spent);
  std::erase_if(requests_, spent);
  return taken;
}

const SentRequest* InFlight::overdue(Duration now) const {
  for (const SentRequest& request : requests_) {
    const Duration timeout(request.attempt.lease->prompt_timeout_ms);
    if (timeout > Duration::zero() && now - request.progressed_at >= timeout && !request.garbled_at) return &request;
  }
  return nullptr;
}

Occupancy InFlight::occupancy() const {
  if (requests_.empty()) return {};
  return {.prompts = static_cast<int>(requests_.size()),
          .exclusive = requests_.size() == 1 && requests_.front().attempt.prompt.alone,
          .since = requests_.front().started};
}

std::map<LeaseId, int> InFlight::count_by_lease() const {
  std::map<LeaseId, int> counts;
  for (const SentRequest& request : requests_) ++counts[request.attempt.lease->id];
  return counts;
}

}  // namespace promptherd::worker
