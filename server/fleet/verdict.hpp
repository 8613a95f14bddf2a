// What a successful listing means for one job.
#pragma once

#include <optional>
#include <string>

#include "server/fleet/jobs.hpp"
#include "server/fleet/pool_health.hpp"
#include "server/schedulers/scheduler.hpp"

namespace promptherd {

struct Timeouts {
  Duration heartbeat;
  Duration lease_timeout;
  Duration startup_timeout;
  TimePoint listening_since;  // Silence from before this is the server's doing.
};

struct Verdict {
  enum class Action {
    keep,    // Alive, in `state`.
    doubt,   // Not listed as alive, but too early to be sure.
    cancel,  // Alive, and of no use.
    end,     // Ended, in `state`.
  };

  Action action = Action::keep;
  std::string state{};
  std::string reason{};
  std::optional<Trouble> trouble{};  // Set if it came to nothing.
  bool excused = false;              // The scheduler says that it was ended from outside.
  std::string_view code{};           // Why it is given up: "stuck" or "never_called".
};

// `listed` is null if the listing lacks the job. Reads no clock, database or scheduler.
Verdict judge_job(const Job& job, const ListedJob* listed, const Timeouts& timeouts, TimePoint now);

}  // namespace promptherd
