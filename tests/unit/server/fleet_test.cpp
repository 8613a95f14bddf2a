#include "server/fleet/plan.hpp"
#include "server/fleet/verdict.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;
using Action = Verdict::Action;
using Phase = ListedJob::Phase;

constexpr TimePoint now{1000h};
constexpr Timeouts patience{.heartbeat = 5s, .lease_timeout = 60s, .startup_timeout = 10min};

Job queued(JobId id) { return {.id = id, .pool = "p", .state = "queued", .scheduler_id = "1", .created_at = now - 1h}; }

Job working(Duration silence) {
  Job job = queued(9);
  job.state = "running";
  job.workers = {.registered = 1, .running = 1, .reports = 3, .last_seen = now - silence};
  return job;
}

PoolPlan plan(std::int64_t chunks, const std::vector<Job>& jobs, const PoolHealth& health = {}, int gpus = 1) {
  return plan_pool({.name = "p", .gpus = gpus, .max_jobs = 4}, chunks > 0 ? Backlog{chunks, {"e"}, {"e"}} : Backlog{},
                   jobs, health, now);
}

TEST(Plan, SubmitsForChunksThatNoJobWillTakeUpToTheLimit) {
  EXPECT_EQ(plan(100, {}).submit, 4);
  EXPECT_EQ(plan(100, {working(0s)}).submit, 3);
  EXPECT_EQ(plan(2, {queued(1), working(0s)}).submit, 1);
  EXPECT_EQ(plan(1, {queued(1), queued(2)}).submit, 0);
  EXPECT_EQ(plan(5, {}, {}, 4).submit, 2);
}

TEST(Plan, WithoutWorkOnlyJobsThatHaveNoWorkerAreCancelled) {
  EXPECT_THAT(plan(0, {queued(1), working(0s)}).cancel, ElementsAre(1));
  EXPECT_THAT(plan(1, {queued(1), queued(2)}).cancel, IsEmpty());
}

TEST(Plan, ABlockedPoolGetsOneProbeAtGrowingIntervals) {
  const auto failed = [](int times, Duration ago) { return PoolHealth{{times, "", now - ago}, Trouble::broken}; };
  EXPECT_EQ(plan(100, {}, failed(3, 29s)).submit, 0);
  EXPECT_EQ(plan(100, {}, failed(3, 30s)).submit, 1);
  EXPECT_EQ(plan(100, {}, failed(5, 119s)).submit, 0);
  EXPECT_EQ(plan(100, {}, failed(500, 30min)).submit, 1);
  EXPECT_EQ(plan(100, {queued(1)}, failed(3, 2h)).submit, 0);
}

TEST(Plan, AJobThatCarriesOtherFilesMakesWay) {
  Job stranger = queued(1);
  stranger.engine_keys = {"other"};
  EXPECT_EQ(plan(1, {stranger}).submit, 1);
  EXPECT_THAT(plan(1, {stranger}).cancel, ElementsAre(1));
}

TEST(Plan, NoWorkerIsAddedThatWouldLoadLongerThanItComputes) {
  // Two workers do one prompt a second between them, and a third would take a minute to load.
  Campaign campaign{.counts = {.pending = 80}, .load_time = 60s, .pace = {10, 10'000}, .progressed_at = now};
  EXPECT_EQ(workers_worth_adding(campaign, 2, now), 0);
  EXPECT_GT(workers_worth_adding(campaign, 2, now + 2min), 1000);
  campaign.counts.pending = 300;
  EXPECT_EQ(workers_worth_adding(campaign, 2, now), 8);
}

TEST(Verdict, HeartbeatsOutrankTheScheduler) {
  const ListedJob ended{.phase = Phase::ended, .detail = "NODE_FAIL"};
  EXPECT_EQ(judge_job(working(1s), &ended, patience, now).action, Action::doubt);
  EXPECT_EQ(judge_job(working(1s), nullptr, patience, now).action, Action::doubt);
  const Verdict verdict = judge_job(working(11s), &ended, patience, now);
  EXPECT_EQ(verdict.action, Action::end);
  EXPECT_EQ(verdict.trouble, std::nullopt);
}

TEST(Verdict, AJobThatWeCancelledEndsAsSoonAsTheSchedulerSaysSo) {
  Job job = working(1s);
  job.cancelled = true;
  const ListedJob ended{.phase = Phase::ended};
  EXPECT_EQ(judge_job(job, &ended, patience, now).state, "cancelled");
}

TEST(Verdict, TheServersOwnAbsenceIsNoSilence) {
  Timeouts restarted = patience;
  restarted.listening_since = now - 1s;
  EXPECT_EQ(judge_job(working(1h), nullptr, restarted, now).action, Action::doubt);
}

TEST(Verdict, AJobThatIsNotListedGetsTimeToAppear) {
  Job job = queued(1);
  EXPECT_EQ(judge_job(job, nullptr, patience, now).action, Action::doubt);
  job.gone_since = now - 1min;
  EXPECT_EQ(judge_job(job, nullptr, patience, now).action, Action::end);
}

TEST(Verdict, AJobThatIsEndedFromOutsideCountsAsBrokenOnlyIfItNeverCalled) {
  ListedJob ended{.phase = Phase::ended};
  Job called = working(1min);
  called.workers.reports = 0;
  EXPECT_EQ(judge_job(called, &ended, patience, now).trouble, Trouble::broken);
  ended.interrupted = true;
  EXPECT_EQ(judge_job(called, &ended, patience, now).trouble, Trouble::interrupted);
  EXPECT_EQ(judge_job(queued(1), &ended, patience, now).trouble, Trouble::broken);
}

TEST(Verdict, AJobWhoseWorkerNeverCallsIsCancelled) {
  Job job = queued(1);
  const ListedJob running{.phase = Phase::running};
  job.started_at = now - 9min;
  EXPECT_EQ(judge_job(job, &running, patience, now).action, Action::keep);
  job.started_at = now - 11min;
  EXPECT_THAT(judge_job(job, &running, patience, now).reason, HasSubstr("job started, worker never called"));
}

}  // namespace
}  // namespace promptherd
