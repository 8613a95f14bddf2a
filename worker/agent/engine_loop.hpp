#pragma once

#include <map>
#include <memory>
#include <string>

#include "worker/agent/meter.hpp"
#include "worker/agent/shared_state.hpp"
#include "worker/agent/time_limit.hpp"
#include "worker/runners/runner.hpp"

namespace promptherd::worker {

// Starts a runner for each engine that the queue needs, feeds it, and hands in what it finishes. One thread uses it.
class EngineLoop {
 public:
  // `scratch` is the agent's own folder, with no link in its path. `label` goes before each line of the log.
  EngineLoop(SharedState& shared, Meter& meter, wire::Ticket ticket, Share share, fs::path scratch, std::string label);
  ~EngineLoop() { shared_.signal().set_listener({}); }

  // Works until the agent has a reason to end. It then hands in what the engine has completed, and stops it.
  void run();

 private:
  void turn();
  void abandon_closed_leases();
  void end_if_idle();
  void stop_engine();
  Duration now();
  void feed();
  bool may_work();
  void name_in_log(const wire::Lease& lease);
  void load(const wire::Lease& lease);
  void start(std::vector<Attempt> batch);
  void receive(RunnerEvents events);
  void note_facts();
  void enforce_time_limits();
  bool job_is_ending(const std::optional<EngineExit>& exited);
  void check_node();
  void hand_in(const Attempt& attempt, AttemptOutput output, bool others_follow = false);
  void note_failure(const Attempt& attempt, bool others_follow) const;
  void ask_next_turn(Attempt attempt);
  void fail_load(const std::string& reason, bool container_failed);
  void run_out_of_time();
  void publish_status();

  SharedState& shared_;
  Meter& meter_;
  const std::string label_;                 // The agent's own. That of the context names the campaigns too,
  std::map<LeaseId, CampaignId> labelled_;  // which are those of these leases.
  RunnerContext context_;
  TimeLimit limit_;
  Descriptor wake_;  // Readable when the shared state has changed.
  Stopwatch::time_point last_reading_ = Stopwatch::now();
  Stopwatch::duration awake_ = age_of_process();

  EngineStatus status_;
  Duration load_started_{};
  Duration load_timeout_{};
  std::string given_dtype_;
  bool engine_used_ = false;
  int load_failures_ = 0;
  std::optional<Duration> node_checked_at_;
  bool has_handed_in_ = false;  // Since that was last signalled.
  std::unique_ptr<Runner> runner_;
};

}  // namespace promptherd::worker
