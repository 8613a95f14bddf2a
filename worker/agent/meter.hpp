#pragma once

#include <deque>
#include <map>

#include "worker/agent/gpu_meter.hpp"
#include "worker/runners/process/engine_usage.hpp"

namespace promptherd::worker {

// Measures an agent: its time, its engines and its GPUs.
class Meter {
 public:
  // `on_fault` is called on another thread, for each GPU that must no longer be used.
  Meter(const wire::Ticket& ticket, const Share& share, const std::string& label,
        const std::function<void(const std::string&)>& on_fault);

  // The engine's side.

  void note_activity(const Activity& activity);
  void note_result(const wire::Report& report) { gpus_.front().note_result(report); }

  // Waits a moment for fresh readings, so that `on_fault` has been called if a GPU has just failed.
  void check_gpu();
  EngineUsage& engines() { return engines_; }

  // The server's side, which one thread calls.

  // Adds the usage to the request, once a second at most unless the agent is leaving or its GPU has `run_dry`.
  void report(wire::SyncRequest& request, bool run_dry);
  void acknowledge(const wire::SyncRequest& request);

 private:
  std::vector<wire::LeaseUsage> add_up(std::vector<wire::Usage>& usages);

  const bool sees_engines_;
  EngineUsage engines_;
  std::optional<Stopwatch::time_point> reported_at_;
  std::map<LeaseId, std::vector<wire::LeaseUsage>> parts_;  // What each GPU last said of a lease.
  std::deque<GpuMeter> gpus_;                               // Never empty.
};

}  // namespace promptherd::worker
