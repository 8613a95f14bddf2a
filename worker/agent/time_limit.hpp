#pragma once

#include <optional>

#include "common/base/clock.hpp"
#include "common/base/environment.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// How long this process has run. A job script replaces itself with the worker, so that includes the pool's setup.
Duration age_of_process();

// What still fits into a job's wall time, judging by what has been done so far. Times are the job's age.
class TimeLimit {
 public:
  // 0 is no limit.
  explicit TimeLimit(Duration walltime) : walltime_(walltime) {}

  // The ticket's, unless the job's script says in PROMPTHERD_SECONDS_LEFT that the scheduler has granted less.
  TimeLimit(const wire::Ticket& ticket, const Environment& environment);

  void note_loading(Duration now);
  void note_ready(Duration now);

  // A prompt, or a run of a script, has ended.
  void note_result(Duration took, Duration now);

  // Both hold until there is a result, so that even the shortest job tries something.
  bool allows_start(Duration now) const;
  bool allows_load(Duration now) const;

  // Whether the job is about to end on work that has had all of it, and so would get no further in one as long.
  bool is_outlasted_by(Duration started, Duration now) const;

  Duration walltime() const { return walltime_; }

  // Whether the pool has jobs that are much longer than this one.
  bool is_shortened() const { return walltime_ < longest_ * 9 / 10; }

 private:
  bool fits(Duration work, Duration now) const;

  Duration walltime_;
  Duration longest_{};
  std::optional<Duration> first_load_;
  std::optional<Duration> first_result_;
  Duration last_load_{};
  Duration load_time_{};
  Duration slowest_{};  // Of the recent results.
};

}  // namespace promptherd::worker
