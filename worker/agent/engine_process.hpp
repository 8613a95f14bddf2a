#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/system/process.hpp"
#include "worker/agent/engine_usage.hpp"
#include "worker/agent/launch.hpp"

namespace promptherd::worker {

// How an engine came to stop.
struct EngineExit {
  std::string cause;        // Follows "the engine", as in "exited with code 3".
  bool terminated = false;  // By a signal that schedulers send to a whole job.
  bool killed = false;      // By any signal that comes from outside, as against a fault of its own.
};

EngineExit describe_exit(ExitStatus status);

// A running engine and its three pipes. Nothing that the engine does or leaves undone can block the caller.
// One thread makes, uses and destroys it.
class EngineProcess {
 public:
  // Starts it under a reaper. `label` goes before each line that is copied to the job's log.
  EngineProcess(Launch launch, const fs::path& scratch, EngineUsage& usage, std::string label);
  EngineProcess(const EngineProcess&) = delete;
  EngineProcess& operator=(const EngineProcess&) = delete;

  // Kills it and all that it started, and removes its container.
  ~EngineProcess();

  // Queues bytes for its input.
  void send(std::string_view bytes) { unsent_ += bytes; }

  // Writes as much of them as its pipe takes.
  void write_input();

  // Waits up to `timeout` for the engine or for the descriptor `wake`, and moves bytes both ways.
  // Returns the new lines of its standard output. Its standard error goes to the log.
  std::vector<std::string> pump(Duration timeout, int wake = -1);

  // Set once pump() has returned the last line of an engine that has ended or cannot be talked to.
  const std::optional<EngineExit>& engine_exit() const { return exit_; }

  // Closes its input, which asks it to exit, and waits up to `patience` for that.
  void finish(Duration patience);

  // Copies a line to the job's log, and to the tail.
  void log(std::string_view line);

  // The last lines that were logged.
  std::string tail() const;
  void forget_tail() { tail_.clear(); }

  // The notes that pump() has read since the last call, without their prefix.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

  // Whether it has a container that has not started yet.
  bool awaits_container() const { return container_ && !inside_; }

 private:
  bool read_output(std::vector<std::string>& lines);
  bool read_errors();
  void read_error_line(std::string_view line);
  void check_health(std::vector<std::string>& lines);

  EngineUsage& usage_;
  std::string label_;
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  std::string unsent_;
  std::string partial_output_;
  std::string partial_error_;
  std::string tail_;
  std::optional<Stopwatch::time_point> cut_off_at_;  // When it closed its input or its output.
  std::optional<EngineExit> exit_;
  std::vector<std::string> notes_;
  bool inside_ = false;
  std::unique_ptr<Container> container_;  // Goes after the reaper.
  std::unique_ptr<Child> reaper_;
};

}  // namespace promptherd::worker
