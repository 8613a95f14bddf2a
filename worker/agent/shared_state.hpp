#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/system/change_signal.hpp"
#include "worker/agent/work_queue.hpp"

namespace promptherd::worker {

// Why an agent ends.
struct Ending {
  std::string reason;
  bool orderly = true;
};

struct AgentState {
  WorkQueue queue;
  std::optional<Ending> ending;                     // Set by whichever thread finds a reason first.
  std::optional<Stopwatch::time_point> left_at;     // When the engine loop handed in its last result.
  std::optional<Stopwatch::time_point> idle_since;  // Since when the server, though it answers, has had nothing for us.
};

// Where the threads of one agent meet. An action runs under the lock, so it does no I/O.
class SharedState {
 public:
  // For an action that no other thread needs to hear of.
  template <class Action>
  auto with(const Action& action) {
    const std::scoped_lock lock(mutex_);
    return action(state_);
  }

  template <class Action>
  void change(const Action& action) {
    with(action);
    signal_.raise();
  }

  // The first reason stands.
  void end(Ending ending) {
    change([&](AgentState& state) {
      if (!state.ending) state.ending = std::move(ending);
    });
  }

  // Gives back all unfinished prompts, once there is a reason to end. A second call changes nothing.
  void leave() {
    change([](AgentState& state) {
      if (state.left_at || !state.ending) return;
      state.queue.leave(state.ending->reason);
      state.left_at = Stopwatch::now();
    });
  }

  std::optional<Ending> ending() {
    return with([](const AgentState& state) { return state.ending; });
  }

  // Returns true as soon as the condition holds, or false after `timeout`.
  template <class Condition>
  bool wait_for(Duration timeout, const Condition& condition) {
    const auto start = Stopwatch::now();
    while (true) {
      const auto seen = signal_.count();
      if (with(condition)) return true;
      const Duration left = timeout - elapsed_since(start);
      if (left <= Duration::zero()) return false;
      signal_.wait(seen, left);
    }
  }

  ChangeSignal& signal() { return signal_; }

  // Raised by a sync that leaves attachments in the queue. Until then the downloader need not wake for each result.
  ChangeSignal& attachment_signal() { return attachment_signal_; }

 private:
  std::mutex mutex_;
  AgentState state_;
  ChangeSignal signal_;
  ChangeSignal attachment_signal_;
};

}  // namespace promptherd::worker
