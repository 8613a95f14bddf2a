#include "worker/agent/flights.hpp"

#include <algorithm>
#include <iterator>

namespace promptherd::worker {

void Flights::credit_waiting(std::vector<Flight>::iterator advanced, Duration now) {
  using enum Flight::Phase;
  for (auto flight = flights_.begin(); flight != flights_.end(); ++flight) {
    if (flight->phase == waiting || (flight->phase == unreported && flight > advanced)) flight->progressed_at = now;
  }
}

void Flights::note_progress(const Progress& progress, Duration now) {
  using enum Flight::Phase;
  const auto has_advanced = [&](const Flight& flight) { return progress.advanced.contains(flight.id); };
  for (Flight& flight : flights_) {
    if (has_advanced(flight)) {
      flight.phase = computing;
      flight.progressed_at = now;
    } else if (progress.waiting) {
      flight.phase = progress.waiting->contains(flight.id) ? waiting : computing;
    }
  }
  if (const auto first = std::ranges::find_if(flights_, has_advanced); first != flights_.end())
    credit_waiting(first, now);
}

std::optional<Flight> Flights::take(const std::string& id, Duration now) {
  const auto found = std::ranges::find(flights_, id, &Flight::id);
  if (found == flights_.end()) return std::nullopt;
  credit_waiting(found, now);
  Flight flight = std::move(*found);
  flights_.erase(found);
  return flight;
}

bool Flights::mark_garbled(const std::string& id, const std::string& problem, Duration now) {
  const auto found = std::ranges::find(flights_, id, &Flight::id);
  if (found == flights_.end()) return false;
  if (!found->garbled_at) found->garbled_at = now;
  found->garbled_problem = problem;
  return true;
}

std::vector<Flight> Flights::take_garbled(Duration now) {
  const auto spent = [&](const Flight& flight) {
    return flight.garbled_at && now - *flight.garbled_at >= garbled_grace;
  };
  std::vector<Flight> taken;
  std::ranges::copy_if(flights_, std::back_inserter(taken), spent);
  std::erase_if(flights_, spent);
  return taken;
}

const Flight* Flights::overdue(Duration now) const {
  for (const Flight& flight : flights_) {
    const Duration timeout(flight.task.lease->prompt_timeout_ms);
    if (timeout > Duration::zero() && now - flight.progressed_at >= timeout && !flight.garbled_at) return &flight;
  }
  return nullptr;
}

Occupancy Flights::occupancy() const {
  return {.prompts = static_cast<int>(flights_.size()),
          .exclusive = flights_.size() == 1 && flights_.front().task.prompt.alone};
}

std::map<LeaseId, int> Flights::count_by_lease() const {
  std::map<LeaseId, int> counts;
  for (const Flight& flight : flights_) ++counts[flight.task.lease->id];
  return counts;
}

wire::Report report_on(const Flight& flight, wire::Outcome outcome, const std::string& error, Duration now) {
  return {.lease = flight.task.lease->id,
          .campaign = flight.task.lease->campaign,
          .index = flight.task.prompt.index,
          .outcome = outcome,
          .error = error,
          .duration_ms = (now - flight.started).count()};
}

wire::Outcome blame_among(std::size_t in_flight) {
  return in_flight == 1 ? wire::Outcome::failed : wire::Outcome::suspected;
}

}  // namespace promptherd::worker
