// What the readings of one GPU come to. There is no thread, clock or I/O here; times are seconds since the worker
// began.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "worker/gpu/reading.hpp"

namespace promptherd::worker {

// If the first reading comes within this time, its power stands for the time before it too.
inline constexpr double longest_lead_in = 10;

// The energy since the last reading that told any, and the power now.
struct Draw {
  double joules = 0;
  double watts = 0;
};

class Tally {
 public:
  // Empty if the reading tells neither energy nor power.
  std::optional<Draw> add(const Reading& reading, double now);

  // Why the GPU must not be used. Empty while it is sound.
  const std::string& fault() const { return fault_; }

  void fill(wire::Usage& usage, double now) const;

  // Forgets the samples that the server has taken.
  void acknowledge(const wire::Usage& usage);

 private:
  struct Summary {
    wire::Gauge gauge;
    double count = 0;
  };
  struct Counter {
    double last = 0;
    double total = 0;
  };
  struct TimedSample {
    wire::Sample sample;
    double time = 0;
  };
  struct EnergyReading {
    std::optional<double> joules;
    std::optional<double> watts;
    double time = 0;
  };

  void add_gauges(const wire::Figures& gauges, double now);
  void add_errors(const Reading& reading);
  Draw add_energy(const EnergyReading& current);

  std::map<std::string, Summary> gauges_;
  std::map<std::string, Counter> counters_;
  std::vector<std::int64_t> xids_;
  std::deque<TimedSample> unsent_;
  std::int64_t samples_ = 0;
  std::optional<EnergyReading> last_;
  std::string source_;
  std::string fault_;
};

}  // namespace promptherd::worker
