#include "worker/agent/time_limit.hpp"

#include <algorithm>
#include <ctime>

#include <unistd.h>

#include "common/base/text.hpp"
#include "common/system/process.hpp"

namespace promptherd::worker {
namespace {

// For the last uploads. A fixed margin would leave a short job no time at all.
Duration margin_of(Duration walltime) { return std::min<Duration>(walltime / 20, 30s); }

}  // namespace

Duration age_of_process() {
  const std::optional<std::int64_t> ticks = process_start_time(getpid());
  timespec since_boot{};
  if (!ticks || clock_gettime(CLOCK_BOOTTIME, &since_boot) != 0) return {};
  const Duration now(since_boot.tv_sec * 1000 + since_boot.tv_nsec / 1'000'000);
  return std::max(now - Duration(*ticks * 1000 / sysconf(_SC_CLK_TCK)), Duration());
}

TimeLimit::TimeLimit(const wire::Ticket& ticket, const Environment& environment)
    : walltime_(ticket.walltime_ms), longest_(ticket.max_walltime_ms) {
  const auto left = parse_integer(variable(environment, "PROMPTHERD_SECONDS_LEFT").value_or(""));
  if (walltime_ == 0s || !left || *left > walltime_ / 1s) return;
  walltime_ = std::chrono::seconds(std::max<std::int64_t>(*left, 1));
}

void TimeLimit::note_loading(Duration now) {
  last_load_ = now;
  if (!first_load_) first_load_ = now;
}

void TimeLimit::note_ready(Duration now) { load_time_ = now - last_load_; }

void TimeLimit::note_result(Duration took, Duration now) {
  slowest_ = std::max(took, slowest_ - slowest_ / 16);
  if (!first_result_) first_result_ = now;
}

bool TimeLimit::allows_start(Duration now) const { return !first_result_ || fits(slowest_, now); }

bool TimeLimit::allows_load(Duration now) const { return !first_result_ || fits(load_time_ + slowest_, now); }

bool TimeLimit::is_outlasted_by(Duration started, Duration now) const {
  return !fits({}, now) && first_load_ && *first_load_ < walltime_ / 2 && (!first_result_ || started < *first_result_);
}

bool TimeLimit::fits(Duration work, Duration now) const {
  return walltime_ == 0s || now + work + margin_of(walltime_) < walltime_;
}

}  // namespace promptherd::worker
