// The one interface between the agent and each kind of engine.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "worker/gpu/grant.hpp"
#include "worker/runners/attempt.hpp"
#include "worker/runners/process/engine_usage.hpp"
#include "worker/runners/scratch.hpp"

namespace promptherd::worker {

// How an engine's process came to stop.
struct EngineExit {
  std::string cause;        // Follows "the engine", as in "exited with code 3".
  bool terminated = false;  // By a signal that schedulers send to a whole job.
  bool killed = false;      // By any signal that comes from outside, as against a fault of its own.
};

// The prompts, by campaign and index, at which an engine seems to have crashed.
using Suspects = std::set<std::pair<CampaignId, std::int64_t>>;

// What an agent lends to its runners, one after another. It outlives them.
struct RunnerContext {
  wire::Ticket ticket;
  Share share;
  std::string label;  // Goes before each line of the log.
  Scratch scratch;
  EngineUsage& usage;
  std::function<Duration()> now;

  // Given an exit that the job's end may have caused, it waits a moment for the worker's own signal.
  std::function<bool(const std::optional<EngineExit>&)> job_is_ending;
  Suspects suspects{};
};

struct RunnerEvents {
  std::vector<FinishedAttempt> finished{};

  // Set once the engine is gone, to the reason, which is empty if nothing went wrong. Its attempts are all among
  // `finished` and `unfinished`, and the runner may then only be destroyed.
  std::optional<std::string> stopped{};
  bool container_failed = false;      // It stopped before its container had started.
  std::vector<Attempt> unfinished{};  // To be started again, with no report.
};

// Drives one engine from its start to its end, and decides whose fault its failures are. One thread makes, uses and
// destroys it. The destructor ends the engine with all that it started, and drops the unfinished attempts.
class Runner {
 public:
  virtual ~Runner() = default;

  // How much the engine takes at a time, in the units of occupancy(). It is 0 only until it is ready, and may vary.
  virtual int capacity() const = 0;
  // What the engine has said of itself by the time that it is ready.
  virtual wire::EngineFacts facts() const { return {}; }

  virtual Occupancy occupancy() const = 0;
  virtual std::map<LeaseId, int> prompts_by_lease() const = 0;

  // How many of these unstarted attempts of one lease go into the next call of start().
  virtual std::size_t batch_size(const std::deque<Attempt>& /*waiting*/) const { return 1; }

  // Uses the folder that the context's scratch has prepared. Throws an Error if the disk is full.
  virtual void start(std::vector<Attempt> batch) = 0;

  // Nobody wants the results of this lease any more. An engine that can stop its work on them does, and reports
  // nothing.
  virtual void abandon(LeaseId /*lease*/) {}

  // Sends what start() has queued, as far as that needs no waiting.
  virtual void flush() = 0;

  // Waits up to `timeout` for the engine or for the descriptor `wake`, and enforces the prompt_timeout.
  virtual RunnerEvents poll(Duration timeout, int wake) = 0;

  // Kills an engine that has not got ready, or not finished, in time. `limit` reads as "within the load_timeout".
  virtual RunnerEvents time_out(const std::string& limit) = 0;

  // For a job that is ending: returns at once with the results that are complete.
  virtual std::vector<FinishedAttempt> collect() = 0;
};

// Starts the engine of the spec, which has the server's paths. Throws an Error if that is not possible.
std::unique_ptr<Runner> start_runner(const wire::EngineSpec& on_server, RunnerContext& context);

// Whether such an engine loads anew for each chunk, which is then not worth dividing or leasing ahead.
bool takes_whole_chunks(const wire::EngineSpec& spec);

}  // namespace promptherd::worker
