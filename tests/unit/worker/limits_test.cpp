#include <gmock/gmock.h>

#include "worker/agent/time_limit.hpp"
#include "worker/runners/process/job_log.hpp"

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;

TimeLimit loaded(Duration walltime, Duration from, Duration until) {
  TimeLimit limit(walltime);
  limit.note_loading(from);
  limit.note_ready(until);
  return limit;
}

TEST(TimeLimit, APromptStartsOnlyIfTheSlowestRecentOneWouldFitWithAMargin) {
  TimeLimit limit = loaded(1h, 0s, 2min);
  limit.note_result(10min, 12min);
  EXPECT_TRUE(limit.allows_start(49min));
  EXPECT_FALSE(limit.allows_start(49min + 30s));
  EXPECT_TRUE(limit.allows_load(47min));
  EXPECT_FALSE(limit.allows_load(48min));

  for (int i = 0; i < 100; ++i) limit.note_result(1s, 20min);
  EXPECT_TRUE(limit.allows_start(59min));
}

TEST(TimeLimit, AShortJobStillTriesAndNoLimitNeverEnds) {
  EXPECT_TRUE(loaded(10s, 8s, 9s).allows_start(10s));
  TimeLimit none = loaded(0s, 0s, 1s);
  none.note_result(1h, 1h);
  EXPECT_TRUE(none.allows_load(1000h));
  EXPECT_FALSE(none.is_outlasted_by(1s, 1000h));
}

TEST(TimeLimit, OnlyWorkThatHadTheWholeJobIsBlamedForItsEnd) {
  TimeLimit limit = loaded(1h, 1min, 2min);
  EXPECT_FALSE(limit.is_outlasted_by(2min, 59min));
  limit.note_result(1min, 3min);
  EXPECT_TRUE(limit.is_outlasted_by(2min, 59min + 30s));
  EXPECT_FALSE(limit.is_outlasted_by(3min, 59min + 30s));
  EXPECT_FALSE(loaded(1h, 40min, 41min).is_outlasted_by(41min, 1h));
}

TEST(TimeLimit, TheSchedulerMayGrantLessThanWasAskedButNeverMore) {
  const auto granted = [](const wire::Ticket& ticket, const std::string& seconds) {
    const TimeLimit limit(ticket, {{"PROMPTHERD_SECONDS_LEFT", seconds}});
    return std::pair(limit.walltime() / 1s, limit.is_shortened());
  };
  const wire::Ticket range{.walltime_ms = 3'600'000, .max_walltime_ms = 3'600'000};
  EXPECT_THAT(granted(range, "600"), testing::Pair(600, true));
  EXPECT_THAT(granted(range, "3598"), testing::Pair(3598, false));
  EXPECT_THAT(granted(range, "-5"), testing::Pair(1, true));
  for (const char* seconds : {"", "soon", "9223372036854775807"})
    EXPECT_THAT(granted(range, seconds), testing::Pair(3600, false));
  EXPECT_THAT(granted({.walltime_ms = 60'000, .max_walltime_ms = 3'600'000}, ""), testing::Pair(60, true));
  EXPECT_THAT(granted({.walltime_ms = 3'600'000}, "600"), testing::Pair(600, false));
  EXPECT_THAT(granted({}, "600"), testing::Pair(0, false));
}

TEST(LogAllowance, AFloodIsCutAndWhatFollowsLaterSaysHowMuchIsMissing) {
  LogAllowance allowance;
  const std::string line = std::string(999, 'x') + "\n";
  std::string log;
  for (int i = 0; i < 32'500; ++i) log += allowance.admit(line, 1s);
  EXPECT_EQ(log.substr(32'000'000),
            "promptherd: the engine has printed 32 MB. From here on, the log takes 1 MB an hour.\n");
  EXPECT_EQ(allowance.admit("last words\n", 61s), "promptherd left out 500 lines.\nlast words\n");
}

}  // namespace
}  // namespace promptherd::worker
