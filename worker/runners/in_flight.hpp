// The prompts that an engine has been given and has not answered, and when they time out.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

// How long a proper reply may follow a garbled one, which may have been no more than a log line.
inline constexpr Duration garbled_grace = 1s;

struct Progress {
  std::set<std::string> advanced{};                // The requests that have got on.
  std::optional<std::set<std::string>> waiting{};  // All that wait their turn, if the engine says.
};

struct SentRequest {
  // What the engine last said of it.
  enum class Phase { unreported, waiting, computing };

  std::string id;
  Attempt attempt;
  fs::path folder{};
  Duration started{};  // Times are counted from any fixed moment.
  Duration progressed_at = started;
  Phase phase = Phase::unreported;
  std::optional<Duration> garbled_at{};
  std::string garbled_problem{};
};

// A prompt times out once it has gone for its prompt_timeout without progress. While it waits its turn, the progress
// of the engine counts as its own. One of which the engine has said nothing is taken to wait for those sent before it,
// and never for later ones, so that it cannot hang unnoticed while they pass it.
class InFlight {
 public:
  void add(SentRequest request) { requests_.push_back(std::move(request)); }
  void note_progress(const Progress& progress, Duration now);

  // For a reply, which is progress too.
  std::optional<SentRequest> take(const std::string& id, Duration now);
  std::vector<SentRequest> take_all();

  // Notes what was wrong with a line that seemed to answer `id`.
  void mark_garbled(const std::string& id, const std::string& problem, Duration now);

  // Those whose garbled reply has had no proper one after it.
  std::vector<SentRequest> take_garbled(Duration now);

  // One that has passed its prompt_timeout, or nullptr.
  const SentRequest* overdue(Duration now) const;

  Occupancy occupancy() const;
  std::map<LeaseId, int> count_by_lease() const;

 private:
  void credit_waiting(const std::deque<SentRequest>::iterator& advanced, Duration now);

  std::deque<SentRequest> requests_;  // Most leave from the front, and there may be thousands.
};

}  // namespace promptherd::worker
