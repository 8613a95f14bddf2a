#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/wire/usage.hpp"

namespace promptherd::worker {

// One look at a GPU. What it cannot report is absent.
struct Reading {
  std::optional<double> joules{};  // Since the driver was loaded.
  std::optional<double> watts{};
  wire::Figures gauges{};            // Empty in a quick reading.
  wire::Figures counters{};          // Since any moment.
  std::vector<std::int64_t> xids{};  // Since the last reading.
  bool is_instance = false;          // Of a card whose errors may be another job's.
};

}  // namespace promptherd::worker
