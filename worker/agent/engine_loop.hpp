#pragma once

#include <memory>
#include <string>

#include "worker/agent/engine_messages.hpp"
#include "worker/agent/engine_process.hpp"
#include "worker/agent/in_flight.hpp"
#include "worker/agent/meter.hpp"
#include "worker/agent/scratch.hpp"
#include "worker/agent/script_run.hpp"
#include "worker/agent/shared_state.hpp"
#include "worker/agent/time_limit.hpp"
#include "worker/gpu/grant.hpp"

namespace promptherd::worker {

// After this many in a row the agent ends, since the node may be at fault.
inline constexpr int max_load_failures = 3;

// Starts engines, feeds them from the shared state, and turns all that they do into reports. One thread uses it.
class EngineLoop {
 public:
  // `scratch` is the agent's own folder, with no link in its path. `label` goes before each line of the log.
  EngineLoop(SharedState& shared, Meter& meter, wire::Ticket ticket, Share share, fs::path scratch, std::string label);
  EngineLoop(const EngineLoop&) = delete;
  EngineLoop& operator=(const EngineLoop&) = delete;
  ~EngineLoop();

  // Does what is due. Returns when something has happened, and within a fraction of a second otherwise.
  void turn();

  // Hands in the answers that the engine has already written. Failures are left out: a job's end may have caused them.
  void collect_last_answers();

  // An engine with nothing to do gets a moment to exit by itself.
  void stop_engine();

 private:
  Duration now();
  void feed();
  bool may_work();
  void load(const wire::EngineSpec& spec);
  void start(Attempt attempt);
  void start_script(std::vector<Attempt> attempts);
  void listen(Duration timeout);
  void receive(const Ready& ready);
  void receive(Reply& reply);
  void receive(const Progress& progress) { in_flight_.note_progress(progress, now()); }
  void receive(const LogLine& log_line);
  void supervise();
  void supervise_script(Duration time);
  void end_script(ScriptEnd end, bool keep_runner);
  bool job_is_ending(const EngineExit& exited);
  void check_node();
  void hand_in(const Attempt& attempt, AttemptOutput output);
  void hand_in_failure(const SentRequest& request, wire::Outcome outcome, const std::string& error);
  void lose_engine(const std::string& cause, const std::string& detail = {});
  void fail_load(const std::string& key, const std::string& reason);
  void run_out_of_time();
  void publish_status();

  SharedState& shared_;
  Meter& meter_;
  wire::Ticket ticket_;
  Share share_;
  Scratch scratch_;
  TimeLimit limit_;
  std::string label_;
  Descriptor wake_;  // Readable when the shared state has changed.

  std::unique_ptr<EngineProcess> engine_;
  EngineStatus status_;
  InFlight in_flight_;
  std::unique_ptr<ScriptRun> run_;  // In place of in_flight, while a script runs.
  Suspects suspects_;
  Duration load_started_{};
  Duration load_timeout_{};
  bool engine_used_ = false;
  std::optional<std::string> load_problem_;  // From its ready line.
  std::optional<std::string> fatal_error_;
  int load_failures_ = 0;
  std::optional<Duration> node_checked_at_;
  bool has_handed_in_ = false;  // Since the bell last rang for that.

  Stopwatch::time_point last_reading_ = Stopwatch::now();
  Stopwatch::duration awake_ = age_of_process();
};

}  // namespace promptherd::worker
