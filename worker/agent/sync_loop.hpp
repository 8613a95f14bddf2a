#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "worker/agent/meter.hpp"
#include "worker/agent/server_connection.hpp"
#include "worker/agent/shared_state.hpp"

namespace promptherd::worker {

// Counted from when the engine loop ends. Schedulers follow SIGTERM with SIGKILL, some within seconds.
inline constexpr Duration last_uploads_time = 1500ms;
inline constexpr Duration farewell_time = 2500ms;

// Keeps the server and the shared state in step: registers, then syncs whenever there is news or a heartbeat is due.
class SyncLoop {
 public:
  SyncLoop(SharedState& shared, Meter& meter, const fs::path& ticket_file, const wire::Ticket& ticket, std::string gpu,
           std::string label);

  // Runs until the server has heard that the agent is leaving, or `farewell_time` is over.
  // Throws JobEnded or an Error if the server will not have this worker, or stays away for the orphan_timeout.
  void run();

  // For any thread, once the agent has left: cuts off a call that waits for work, or any call when time is up.
  // A call that is just starting may escape it, so repeat it until run() has returned.
  void hurry();

 private:
  bool is_too_late();
  void wait_for_turn();
  void register_worker();
  bool sync();
  void on_refusal(const Error& error);
  void on_silence(const std::string& cause, bool server_is_there);

  SharedState& shared_;
  Meter& meter_;
  ServerConnection connection_;
  std::string label_;
  Duration orphan_timeout_;
  wire::Registration registration_;
  std::optional<WorkerId> worker_;
  int earlier_loads_ = 0;  // Told to the server under an earlier registration.
  int told_loads_ = 0;

  Duration heartbeat_ = 30s;
  Stopwatch::time_point last_call_;
  Stopwatch::time_point progressed_at_;  // When it last had a report, or nothing to do.
  Duration pause_{};                     // From the last call to the next, unless there is news.
  std::size_t suspect_entries_ = 0;      // Were in a batch that the server refused, and so go one by one.
  std::size_t sent_entries_ = 0;
  int failures_ = 0;
  std::optional<Stopwatch::time_point> away_since_;
  std::atomic<bool> awaiting_work_ = false;
};

}  // namespace promptherd::worker
