// Reads CUDA's first device for three seconds, as a worker does, and prints what that comes to as JSON.
#include <cstdio>
#include <thread>

#include <fmt/format.h>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"
#include "worker/gpu/cuda.hpp"
#include "worker/gpu/device.hpp"
#include "worker/gpu/tally.hpp"

int main() try {
  using namespace promptherd;
  worker::Device device({.granted = "0", .cuda_uuid = worker::uuid_of_first_cuda_device()});
  worker::Tally tally;
  const auto start = Stopwatch::now();
  double joules = 0;
  double seconds = 0;
  for (int round = 0; round <= 3; ++round) {
    std::this_thread::sleep_until(start + std::chrono::seconds(round));
    const worker::Reading reading = device.read(true);
    seconds = in_seconds(elapsed_since(start));
    joules += tally.add(reading, seconds).value_or(worker::Draw()).joules;
  }
  wire::Usage usage;
  tally.fill(usage, seconds);
  const wire::GpuIdentity& gpu = device.identity();
  Json figures = {{"uuid", gpu.uuid},
                  {"name", gpu.name},
                  {"driver", gpu.driver},
                  {"memory_bytes", gpu.memory_bytes},
                  {"energy_source", usage.energy_source},
                  {"counters", usage.counters}};
  if (!usage.energy_source.empty()) figures["energy_per_second"] = joules / seconds;
  for (const auto& [name, gauge] : usage.gauges) figures[name] = gauge.mean;
  fmt::print("{}\n", dump_json(figures));
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "read-gpu: %s\n", error.what()));
  return 1;
}
