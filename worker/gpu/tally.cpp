#include "worker/gpu/tally.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace promptherd::worker {
namespace {

// A counter that rises faster than this has jumped.
constexpr double impossible_watts = 10'000;

// Those that the hardware or its firmware causes. The rest, such as 13, 31, 43 and 45, come from a faulty kernel of an
// application or only inform, and so are merely counted.
std::string_view fatal_meaning_of(std::int64_t xid) {
  switch (xid) {
    case 48:
    case 94:
    case 95:
    case 140: return "an uncorrected memory error";
    case 64: return "bad memory could not be retired";
    case 74: return "an NVLink error";
    case 79: return "it has fallen off the bus";
    case 62:
    case 119:
    case 120:
    case 143: return "its firmware failed";
    default: return "";
  }
}

}  // namespace

std::optional<Draw> Tally::add(const Reading& reading, double now) {
  if (!reading.gauges.empty()) add_gauges(reading.gauges, now);
  add_errors(reading);
  if (!reading.joules && !reading.watts) return std::nullopt;
  return add_energy({reading.joules, reading.watts, now});
}

void Tally::add_gauges(const wire::Figures& gauges, double now) {
  for (const auto& [name, value] : gauges) {
    auto& [gauge, count] = gauges_.try_emplace(name, Summary{{.min = value, .max = value}}).first->second;
    gauge = {std::min(gauge.min, value), gauge.mean + (value - gauge.mean) / ++count, std::max(gauge.max, value),
             value};
  }
  unsent_.push_back({{.number = ++samples_, .gauges = gauges}, now});
  if (unsent_.size() > wire::max_unsent_samples) unsent_.pop_front();
}

void Tally::add_errors(const Reading& reading) {
  for (const auto& [name, value] : reading.counters) {
    // Xids are counted from when we began to listen, and the others from before this job.
    Counter& counter = counters_.try_emplace(name, Counter{.last = name == "xid_errors" ? 0 : value}).first->second;
    counter.total += value >= counter.last ? value - counter.last : value;  // One that fell began again at 0.
    counter.last = value;
    if (name == "ecc_uncorrected_errors" && counter.total > 0 && !reading.is_instance && fault_.empty()) {
      fault_ = "an uncorrected ECC error";
    }
  }
  for (const std::int64_t xid : reading.xids) {
    if (xids_.size() < wire::max_listed_xids && std::ranges::find(xids_, xid) == xids_.end()) xids_.push_back(xid);
    const std::string_view meaning = fatal_meaning_of(xid);
    if (!meaning.empty() && fault_.empty()) fault_ = fmt::format("Xid {} ({})", xid, meaning);
  }
}

Draw Tally::add_energy(const EnergyReading& current) {
  const auto last = std::exchange(last_, current);
  const double watts = current.watts.value_or(0);
  if (!last) return {current.time <= longest_lead_in ? watts * current.time : 0, watts};

  const double seconds = current.time - last->time;
  const auto from = [&](const char* source, double joules) {
    source_ = source_.empty() || source_ == source ? source : "mixed";
    return Draw{joules, current.watts.value_or(joules / std::max(seconds, 0.1))};
  };
  const auto is_possible = [&](double joules) { return joules >= 0 && joules <= impossible_watts * (seconds + 1); };
  // Some cards answer 0 for good.
  const bool has_counter = current.joules && last->joules && *current.joules > 0;
  if (has_counter && is_possible(*current.joules - *last->joules))
    return from("counter", *current.joules - *last->joules);
  if (current.watts || last->watts) {
    const double before = last->watts.value_or(watts);
    return from("power", seconds * (before + current.watts.value_or(before)) / 2);
  }
  // All that is known is what the counter has gathered since its reset.
  return from("counter", has_counter && is_possible(*current.joules) ? *current.joules : 0);
}

void Tally::fill(wire::Usage& usage, double now) const {
  for (const auto& [name, summary] : gauges_) usage.gauges[name] = summary.gauge;
  for (const auto& [name, counter] : counters_) usage.counters[name] = counter.total;
  for (const auto& [sample, time] : unsent_) {
    usage.samples.push_back(sample);
    usage.samples.back().age_ms = std::llround((now - time) * 1000);
  }
  usage.xids = xids_;
  usage.energy_source = source_;
  if (last_ && source_.empty()) usage.energy_source = last_->joules ? "counter" : "power";
}

void Tally::acknowledge(const wire::Usage& usage) {
  const std::int64_t taken = usage.samples.empty() ? 0 : usage.samples.back().number;
  while (!unsent_.empty() && unsent_.front().sample.number <= taken) unsent_.pop_front();
}

}  // namespace promptherd::worker
