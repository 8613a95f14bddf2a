#include "server/metrics/batch_cost.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <tuple>

namespace promptherd {
namespace {

// A prompt enters or leaves an engine.
struct Boundary {
  std::int64_t worker;
  double time;
  int change;
  std::size_t flight;
};

struct Integral {
  double total = 0;
  std::vector<double> by_flight;
};

// Of `rate`, a function of how many prompts are in flight, over the time in which any is.
template <class Rate>
Integral integrate(std::span<const Boundary> boundaries, const Rate& rate) {
  Integral integral{.by_flight = std::vector<double>(boundaries.size() / 2)};
  int in_flight = 0;
  double before = 0;
  for (const Boundary& boundary : boundaries) {
    if (in_flight > 0) integral.total += (boundary.time - before) * rate(in_flight);
    integral.by_flight[boundary.flight] -= boundary.change * integral.total;
    in_flight += boundary.change;
    before = boundary.time;
  }
  return integral;
}

// What a straight line through the flights' steps leaves unexplained of `values`, relative to their size.
double misfit(std::span<const Flight> flights, const std::vector<double>& values) {
  const auto count = static_cast<double>(flights.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double mean_steps = 0;
  for (const Flight& flight : flights) mean_steps += flight.steps / count;
  double of_steps = 0;
  double of_values = 0;
  double of_both = 0;
  for (std::size_t i = 0; i < flights.size(); ++i) {
    of_steps += std::pow(flights[i].steps - mean_steps, 2);
    of_values += std::pow(values[i] - mean, 2);
    of_both += (flights[i].steps - mean_steps) * (values[i] - mean);
  }
  const double explained = of_steps > 1e-9 ? of_both * of_both / of_steps : 0;
  return mean > 0 ? (of_values - explained) / count / (mean * mean) : 0;
}

}  // namespace

BatchCost analyse_batches(std::span<const Flight> flights, std::int64_t capacity) {
  std::vector<Boundary> boundaries;
  for (std::size_t i = 0; i < flights.size(); ++i)
    boundaries.insert(boundaries.end(),
                      {{flights[i].worker, flights[i].start, 1, i}, {flights[i].worker, flights[i].end, -1, i}});
  std::ranges::sort(boundaries, {},
                    [](const Boundary& each) { return std::tuple(each.worker, each.time, -each.change); });
  BatchCost cost{integrate(boundaries, [](int) { return 1.0; }).total,
                 integrate(boundaries, [](int n) { return 1.0 / n; }).by_flight};
  if (flights.empty() || capacity < 2) return cost;

  // Each has its misfit and its waste. The first is for r = 1, and wastes nothing.
  std::vector<std::pair<double, double>> fits;
  for (int place = 0; place <= 80; ++place) {
    const double r = std::pow(10, -place / 20.0);
    const auto steps = [r](int n) { return 1 / (1 - r + r * n); };
    const auto waste = [&](int n) { return std::max(0.0, 1 - n / static_cast<double>(capacity)) * (1 - r) * steps(n); };
    fits.emplace_back(misfit(flights, integrate(boundaries, steps).by_flight), integrate(boundaries, waste).total);
  }
  const double best = std::ranges::min(fits).first;
  const auto is_within = [&](double limit) { return [limit](const auto& fit) { return fit.first <= limit; }; };
  cost.waste = std::ranges::find_if(fits, is_within(1.02 * best + 1e-6))->second;
  cost.least_waste = std::ranges::find_if(fits, is_within(2 * best + 1e-4))->second;
  cost.most_waste = std::ranges::find_if(fits | std::views::reverse, is_within(2 * best + 1e-4))->second;
  return cost;
}

}  // namespace promptherd
