#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "worker/gpu/grant.hpp"
#include "worker/gpu/ledger.hpp"
#include "worker/gpu/sampler.hpp"
#include "worker/runners/process/engine_usage.hpp"

namespace promptherd::worker {

// The only argument of a second run of the worker's program, which prints uuid_of_first_cuda_device().
inline constexpr std::string_view cuda_uuid_flag = "--cuda-uuid";

// Measures an agent: its time, its engines and its GPU. Any thread may call, and only check_gpu() waits for NVML.
class Meter {
 public:
  // `on_fault` is called once, on another thread, if the GPU must no longer be used.
  Meter(const wire::Ticket& ticket, const Share& share, std::string label,
        std::function<void(const std::string&)> on_fault);

  // The engine's side.

  void note_activity(Activity activity);

  void note_result(const wire::Report& report);

  // Waits a moment for a fresh reading, so that `on_fault` has been called if the GPU has just failed.
  void check_gpu();

  EngineUsage& engines() { return engines_; }

  // The server's side.

  // Adds the usage to the request, once a second at most unless the agent is leaving or its GPU has `run_dry`.
  void report(wire::SyncRequest& request, bool run_dry);
  void acknowledge(const wire::SyncRequest& request);

 private:
  double now() const;
  void take(const Reading& reading);

  const Stopwatch::time_point start_ = Stopwatch::now();
  const std::string label_;
  const std::function<void(const std::string&)> on_fault_;
  const bool sees_engines_;
  EngineUsage engines_;

  std::mutex mutex_;
  wire::Usage heading_;  // What every report starts from.
  Ledger ledger_;
  Tally tally_;
  std::optional<double> reported_at_;
  double read_at_ = 0;

  std::optional<Sampler> sampler_;  // It calls back, so it goes first.
};

}  // namespace promptherd::worker
