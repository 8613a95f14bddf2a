// Each GPU's gauges over time, in bounded room. Thinning replaces neighbouring points by their mean.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "common/wire/usage.hpp"
#include "server/store/database.hpp"

namespace promptherd {

// In points.
struct SeriesLimits {
  std::int64_t longest = 720;  // A series that passes this is thinned by a third, most where it is oldest.
  std::int64_t coarse = 60;    // What is left of the oldest series once all have passed `in_all`.
  std::int64_t in_all = 500'000;
  std::int64_t most_workers_in_detail = 1000;  // With more, the samples of one call make one point.
};

struct Point {
  TimePoint time;
  std::int64_t samples = 1;
  std::array<std::optional<double>, wire::gauge_names.size()> gauges{};
};

// Leaves out those that it has had before.
void add_samples(Database& db, std::int64_t meter, const std::vector<wire::Sample>& samples, TimePoint now,
                 const SeriesLimits& limits = {});

// Oldest first.
std::vector<Point> load_series(Database& db, std::int64_t meter);

}  // namespace promptherd
