#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "worker/gpu/grant.hpp"
#include "worker/gpu/ledger.hpp"
#include "worker/gpu/sampler.hpp"
#include "worker/gpu/tally.hpp"

namespace promptherd::worker {

// The only argument of a second run of the worker's program, which prints uuid_of_first_cuda_device().
inline constexpr std::string_view cuda_uuid_flag = "--cuda-uuid";

// Measures one GPU of an agent, or only the time of an agent without one. Any thread may call, and only check() waits
// for NVML.
class GpuMeter {
 public:
  // `place` is the GPU's among those of the share. `on_fault` is called once, on another thread, if it must no longer
  // be used.
  GpuMeter(const wire::Ticket& ticket, const Share& share, int place, std::string label,
           std::function<void(const std::string&)> on_fault);

  bool has_gpu() const { return sampler_.has_value(); }
  void note_activity(Activity activity);
  void note_result(const wire::Report& report);

  // Waits a moment for a fresh reading, so that `on_fault` has been called if the GPU has just failed.
  void check();

  wire::Usage report();

  // The server has the last report.
  void acknowledge(const std::vector<LeaseId>& held);
  bool remembers(LeaseId lease);

 private:
  double now() const;
  void take(const Reading& reading);

  const Stopwatch::time_point start_ = Stopwatch::now();
  const std::string label_;
  const std::function<void(const std::string&)> on_fault_;

  std::mutex mutex_;
  wire::Usage heading_;  // What every report starts from.
  wire::Usage reported_;
  Ledger ledger_;
  Tally tally_;
  double read_at_ = 0;
  std::optional<Sampler> sampler_;  // It calls back, so it goes first.
};

}  // namespace promptherd::worker
