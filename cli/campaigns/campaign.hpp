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
  std::int64_t retriable() const { return failed + cancelled - refused; }
  std::int64_t unfinished() const { return pending + running; }

  // "/campaigns/c3" and the rest.
  std::string route(const std::string& rest = "") const { return "/campaigns/" + id + rest; }

  // "c3 (questions)".
  std::string title() const;

  // "63/200 done, 1 failed".
  std::string tally() const;

  // "Campaign c3 (questions) is paused: 63/200 done."
  std::string headline() const;

  // "1.9/s, 1m 12s left", as far as that is known.
  std::string pace() const;

  Progress progress() const;

  Json json;
  std::string id;
  std::string state;
  std::string waiting;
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
