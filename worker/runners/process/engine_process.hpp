#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/system/process.hpp"
#include "worker/containers/container.hpp"
#include "worker/runners/runner.hpp"

namespace promptherd::worker {

// A line of standard error that starts so is a note: word to the worker from its own shell code around an engine.
inline constexpr std::string_view note_prefix = "promptherd-note: ";

// The job's environment without tokens, with the engine's GPUs and $PROMPTHERD_CONFIG.
Environment engine_environment(const wire::EngineSpec& spec, const Share& share, Environment job);

EngineExit describe_exit(ExitStatus status);

// A running engine and its three pipes. Nothing that the engine does or leaves undone can block the caller.
// One thread makes, uses and destroys it.
class EngineProcess {
 public:
  // Starts the spec's command, or else the built-in engine, under a reaper and in the pool's container if it has one.
  // Throws an Error if it cannot.
  EngineProcess(const wire::EngineSpec& spec, const RunnerContext& context, const Environment& more = {});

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

  // From now on it sees each such line.
  void watch_log(std::function<void(std::string_view)> watcher) { watcher_ = std::move(watcher); }

  // Of all the engine's processes. Empty where a daemon runs its container.
  std::optional<pid_t> ancestor() const {
    return runs_under_reaper(context_.ticket.container) ? std::optional(reaper_->pid()) : std::nullopt;
  }

  // The last lines that were logged.
  std::string tail() const;
  void forget_tail() { tail_.clear(); }

  // The notes that pump() has read since the last call, without their prefix.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

  // Logs that the engine is being given up, and returns the reason with its last output. `cause` follows "the
  // engine". `detail` is in the engine's words, which may quote a prompt, so it stays out of the log.
  std::string explain(const std::string& cause, const std::string& detail, bool is_ready) const;

  // Whether it has a container that has not started yet.
  bool awaits_container() const { return container_ && !inside_; }

 private:
  Command prepare(const wire::EngineSpec& spec, const Environment& more);
  bool read_output(std::vector<std::string>& lines);
  bool read_errors();
  void read_error_line(std::string_view line);
  void check_health(std::vector<std::string>& lines);

  const RunnerContext& context_;
  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  std::string unsent_;
  std::string partial_output_;
  std::string partial_error_;
  std::string tail_;
  std::function<void(std::string_view)> watcher_;
  std::optional<Stopwatch::time_point> cut_off_at_;  // When it closed its input or its output.
  std::optional<EngineExit> exit_;
  std::vector<std::string> notes_;
  bool inside_ = false;
  std::unique_ptr<Container> container_;  // Goes after the reaper.
  std::unique_ptr<Child> reaper_;
};

}  // namespace promptherd::worker
