// A campaign as the API tells of it, and how the command line words that.
#pragma once

#include <cstdint>
#include <string>

#include "cli/show/progress.hpp"
#include "common/base/json.hpp"

namespace promptherd::cli {

struct Campaign {
  explicit Campaign(Json reply);

  bool is_finished() const { return state == "done" || state == "failed" || state == "cancelled"; }
  // It has paused by itself, and has nothing in flight.
  bool has_halted() const { return running == 0 && !pause_reason.empty() && pause_reason != "update"; }
  std::int64_t retriable() const { return failed + cancelled - refused; }
  std::int64_t unfinished() const { return pending + running; }

  // Its results, less those that it has taken over from an earlier campaign.
  std::int64_t computed() const;

  // "/campaigns/c3" and the rest.
  std::string route(const std::string& rest = "") const { return "/campaigns/" + id + rest; }

  // "c3 (questions)".
  std::string title() const;

  // "63/200 done, 1 failed; flagged: 3 cut".
  std::string tally() const;

  // What each of its flags means, and the mend. Empty if it has none.
  std::string explain_flags() const;

  // "497 kept, 3 changed, 100 new, 2 gone", if it updates another.
  std::string changes() const;

  // "Campaign c3 (questions) is paused: 63/200 done."
  std::string headline() const;

  // "1.9/s, 1m 12s left", as far as that is known.
  std::string pace() const;

  Progress progress() const;

  Json json;
  std::string id;
  std::string state;
  std::string waiting;
  std::string pause_reason;
  std::int64_t total = 0;
  std::int64_t pending = 0;
  std::int64_t running = 0;
  std::int64_t done = 0;
  std::int64_t failed = 0;
  std::int64_t cancelled = 0;
  std::int64_t lost = 0;     // Of the failed ones, those whose files are lost,
  std::int64_t refused = 0;  // and those that were refused at submission, which no retry runs.
};

}  // namespace promptherd::cli
