#include "server/fleet/plan.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

// The shortest and the longest time of a new job, and that of the pool's longest.
std::vector<Duration> planned_times(std::optional<Duration> busy, Duration load = 1min, const PoolHealth& health = {},
                                    const Pool& pool = {.walltime = 4h, .min_walltime = 10min, .max_walltime = 4h}) {
  const Backlog backlog{.waiting_chunks = 1, .busy_time = busy, .load_time = load};
  const Pool planned = plan_pool(pool, backlog, {}, health, TimePoint(1000h)).pool;
  return {planned.min_walltime, planned.walltime, planned.max_walltime};
}

TEST(WallTime, AJobAsksForWhatTheWorkNeedsWithinTheRange) {
  EXPECT_THAT(planned_times(40min), ElementsAre(10min, 51min, 4h));
  EXPECT_THAT(planned_times(1s), ElementsAre(10min, 10min, 4h));
  EXPECT_THAT(planned_times(239min), ElementsAre(10min, 4h, 4h));
  EXPECT_THAT(planned_times(std::nullopt), ElementsAre(10min, 4h, 4h));
  EXPECT_THAT(planned_times(1s, 1min, {}, {.walltime = 4h}), ElementsAre(0s, 4h, 0s));
}

TEST(WallTime, NoJobIsShorterThanTwoLoads) {
  EXPECT_THAT(planned_times(16min, 15min), ElementsAre(30min, 30min, 4h));
  EXPECT_THAT(planned_times(std::nullopt, 3h), ElementsAre(4h, 4h, 4h));
}

TEST(WallTime, AJobThatCameToNothingIsFollowedByAWholeOne) {
  EXPECT_THAT(planned_times(1s, 1min, {{1}, Trouble::interrupted}), ElementsAre(0s, 4h, 0s));
  EXPECT_THAT(planned_times(1s, 1min, {{1}, Trouble::limit}), ElementsAre(10min, 10min, 4h));
}

TEST(WallTime, TheWorkLeftIsSharedWithTheWorkersThatAreThere) {
  // Two workers do one prompt a second between them.
  Campaign campaign{.counts = {.pending = 300, .done = 10}, .load_time = 60s, .pace = {10, 10'000}, .worker_count = 2};
  EXPECT_EQ(time_to_finish(campaign, 1), 260s);
  campaign.worker_count = 0;
  EXPECT_EQ(time_to_finish(campaign, 1), std::nullopt);
  campaign.allocation.computing_seconds = 20;
  EXPECT_EQ(time_to_finish(campaign, 1), 660s);
  EXPECT_EQ(time_to_finish({.counts = {.pending = 300}}, 1), std::nullopt);
}

}  // namespace
}  // namespace promptherd
