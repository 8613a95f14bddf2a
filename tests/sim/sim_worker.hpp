#pragma once

#include <vector>

#include "tests/sim/world.hpp"
#include "worker/agent/work_queue.hpp"

namespace promptherd::sim {

// The worker's real rules, around a pretend engine. The simulation carries its calls.
struct SimWorker {
  // One tick of the engine. Returns false if a prompt has killed the whole job.
  bool compute(World& world);

  // As on a signal.
  void leave(const std::string& reason);

  bool wants_to_call(TimePoint now) const { return holdings.has_news() || leaving || now - called_at >= heartbeat; }

  std::string host;
  int capacity = 1;
  WorkerId id = 0;  // 0 until it has registered.
  int session = 0;
  bool leaving = false;
  TimePoint called_at{};
  TimePoint busy_at{};
  worker::WorkQueue holdings{};
  worker::EngineStatus engine{};
  std::vector<worker::Attempt> in_flight{};

 private:
  void finish(const worker::Attempt& attempt, wire::Outcome outcome, const std::string& error);
};

}  // namespace promptherd::sim
