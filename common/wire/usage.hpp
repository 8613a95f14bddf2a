// What a worker has measured. All but the samples are running totals since it started, so a report that is lost or
// doubled changes nothing. docs/metrics.md says what each figure means.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/ids.hpp"

namespace promptherd::wire {

// Stored series keep their values in this order, so a new one goes last.
inline constexpr std::array<std::string_view, 9> gauge_names = {"power_watts",
                                                                "memory_used_bytes",
                                                                "sm_percent",
                                                                "memory_percent",
                                                                "sm_clock_mhz",
                                                                "memory_clock_mhz",
                                                                "temperature_celsius",
                                                                "pcie_rx_bytes_per_second",
                                                                "pcie_tx_bytes_per_second"};

inline constexpr std::array<std::string_view, 7> counter_names = {
    "ecc_corrected_errors",     "ecc_uncorrected_errors",     "pcie_replays", "xid_errors", "power_slowdown_seconds",
    "thermal_slowdown_seconds", "sync_boost_slowdown_seconds"};

// A worker keeps no more while the server is away.
inline constexpr std::size_t max_unsent_samples = 900;
inline constexpr std::size_t max_listed_xids = 16;

// By name. What a device cannot report is absent.
using Figures = std::map<std::string, double>;

struct Gauge {
  double min = 0;
  double mean = 0;
  double max = 0;
  double last = 0;
};

struct GpuIdentity {
  std::string uuid;  // Empty until the device is found.
  std::string name;
  std::string driver;
  std::int64_t memory_bytes = 0;  // 0 if unknown.
  double share = 1;               // Of its card's power: less for a MIG instance, and 0 if unknown.
};

struct Sample {
  std::int64_t number = 0;  // From 1.
  std::int64_t age_ms = 0;  // The node's clock may differ from the server's.
  Figures gauges;
};

struct LeaseUsage {
  bool operator==(const LeaseUsage&) const = default;

  LeaseId lease = 0;
  double seconds = 0;
  bool metered = false;  // Whether `joules` is known.
  double joules = 0;
  std::int64_t images = 0;
  std::int64_t tokens = 0;
};

struct Usage {
  std::string meter;          // Random. It outlasts a registration, as the totals do.
  std::int64_t sequence = 0;  // A report that is no later than the stored one is ignored.

  double loading_seconds = 0;
  double computing_seconds = 0;
  double idle_seconds = 0;

  bool engine_measured = false;
  double engine_cpu_seconds = 0;
  std::int64_t engine_peak_bytes = 0;

  bool has_gpu = false;
  GpuIdentity gpu;
  std::string problem;  // Why the GPU is not measured.
  std::string fault;    // Why it must not be used.

  std::string energy_source;   // counter, power or mixed. Empty while the energy is unknown.
  double joules = 0;           // Those of all its leases, and `idle_joules`.
  double idle_joules = 0;      // With no prompt in flight,
  double loading_joules = 0;   // and the part of that in which an engine loaded.
  double measured_joules = 0;  // Without the estimate for the time since the last reading, so it never falls.

  std::map<std::string, Gauge> gauges;
  Figures counters;
  std::vector<std::int64_t> xids;  // Each number once.
  std::vector<Sample> samples;     // Those that the server has not acknowledged,
  std::vector<LeaseUsage> leases;  // and likewise.
};

}  // namespace promptherd::wire
