#include "server/campaigns/control.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/workers.hpp"
#include "server/fleet/exclusions.hpp"
#include "server/fleet/record_verdict.hpp"
#include "server/store/migrate.hpp"
#include "tests/unit/campaigns.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

// A cluster's pool, and a campaign that waits for it.
class PoolFaults : public ::testing::Test {
 protected:
  PoolFaults() : db(":memory:") {
    migrate(db);
    campaign = add_campaign();
  }

  CampaignId add_campaign() { return make_campaign(db, {.command = "x", .pools = {"p"}}, {"a", "b"}, time); }

  std::vector<std::string> avoided() {
    return hosts_to_avoid(pool, find_excluded_hosts(db, pool, time), live_jobs(db, ""));
  }

  JobId submit() {
    time += 1ms;
    const JobId id = record_job(db, pool, {.token = std::to_string(++tokens), .excluded_hosts = avoided()}, time).id;
    db.run("UPDATE jobs SET state = 'queued', scheduler_id = 'x' WHERE id = ?1", {id});
    return id;
  }

  PoolPlan probe_plan() {
    return plan_probe_job(pool, find_excluded_hosts(db, pool, time), live_jobs(db, ""), load_pool_health(db, pool),
                          time);
  }

  // Ends the only live job, and returns its state and reason.
  std::string finish(bool interrupted) {
    time += 1min;
    const Job job = live_jobs(db, "").at(0);
    const ListedJob ended{.phase = ListedJob::Phase::ended, .detail = "GONE", .interrupted = interrupted};
    record_verdict(db, job, judge_job(job, &ended, {5s, 60s, 10min, {}}, time), &pool, "", time);
    return db.text("SELECT state || ': ' || reason FROM jobs WHERE id = ?1", {job.id});
  }

  WorkerId admit(JobId job, const std::string& host = "n1") {
    return admit_worker(db, job, {.protocol = wire::protocol_version, .host = host}, time);
  }

  // The worker of a new job takes a lease, and gives it back as its engine does not load.
  wire::SyncRequest fail_to_load() {
    const JobId job = submit();
    const WorkerId worker = admit(job);
    const LeaseId lease = sync_worker(db, job, {.worker = worker, .want = 1}, time).reply.leases.at(0).id;
    sync_worker(db, job, {.worker = worker, .releases = {{lease, "no weights", true}}}, time);
    return {.worker = worker, .leaving = "there is no work left"};
  }

  Database db;
  TimePoint time{1000h};
  Pool pool{.name = "p", .scheduler = "slurm", .max_jobs = 2};
  CampaignId campaign = 0;
  int tokens = 0;
};

TEST_F(PoolFaults, JobsThatNeverCallBlockHoweverTheyEndAndWhateverLimitsComeBetween) {
  for (const bool interrupted : {true, false, true}) {
    EXPECT_FALSE(load_pool_health(db, pool).is_blocked());
    submit();
    clear_limit(db, pool.name);
    record_trouble(db, pool, Trouble::limit, "too many jobs", time, time + 1ms);
    EXPECT_THAT(finish(interrupted), HasSubstr("never called"));
  }
  time += 1h;
  record_trouble(db, pool, Trouble::limit, "too many jobs", time, time);
  const PoolHealth health = load_pool_health(db, pool);
  EXPECT_TRUE(health.is_blocked());
  EXPECT_THAT(health.breaker.reason, HasSubstr("GONE"));
  EXPECT_GT(health.next_try(), time);
}

TEST_F(PoolFaults, JobsThatAreEndedAfterTheyCalledNeverBlock) {
  for (int count = 0; count < 5; ++count) {
    admit(submit());
    finish(true);
  }
  EXPECT_EQ(load_pool_health(db, pool).breaker.failures, 5);
  EXPECT_FALSE(load_pool_health(db, pool).is_blocked());
}

TEST_F(PoolFaults, AJobWhoseEngineNeverLoadedHasFailedThoughItsWorkerLeftInOrder) {
  sync_worker(db, 1, fail_to_load(), time);
  EXPECT_EQ(finish(false), "failed: no weights");
}

TEST_F(PoolFaults, ALaterLoadMakesUpForOneThatFailed) {
  wire::SyncRequest farewell = fail_to_load();
  farewell.loads = 1;
  sync_worker(db, 1, farewell, time);
  EXPECT_EQ(finish(false), "done: there is no work left; GONE");
}

TEST_F(PoolFaults, ARefusedWorkerHasCalled) {
  note_refusal(db, submit(), "wrong protocol");
  EXPECT_EQ(finish(false), "failed: the server refused its worker: wrong protocol");
}

TEST_F(PoolFaults, AJobAvoidsWhatEveryWaitingCampaignHasExcluded) {
  for (const char* host : {"n1", "n2", "n3\n#SBATCH"}) note_gpu_fault(db, campaign, host, "Xid 79", time);
  EXPECT_THAT(avoided(), ElementsAre("n1", "n2"));
  const CampaignId other = add_campaign();
  note_gpu_fault(db, other, "n2", "Xid 79", time);
  EXPECT_THAT(avoided(), ElementsAre("n2"));
  pause_campaign(db, other);
  EXPECT_THAT(avoided(), ElementsAre("n1", "n2"));
}

TEST_F(PoolFaults, AJobThatIdledOnAnExcludedHostHoldsThePoolBackAndNamesTheHost) {
  note_gpu_fault(db, campaign, "n1", "Xid 79", time);
  note_host_success(db, {.campaign = campaign, .host = "n2"}, time);
  const WorkerId worker = admit(submit(), "n1");
  sync_worker(db, 1, {.worker = worker, .leaving = "there was no work for 30s"}, time);
  finish(false);
  EXPECT_THAT(load_pool_health(db, pool).breaker.reason, HasSubstr("j1 landed on the excluded host n1"));
}

TEST_F(PoolFaults, OneJobAtATimeMayLandOnAHostThatIsDueForAProbe) {
  note_gpu_fault(db, campaign, "n1", "Xid 79", time);
  time += 30s;
  EXPECT_THAT(avoided(), IsEmpty());
  const JobId probe = submit();
  EXPECT_THAT(avoided(), ElementsAre("n1"));
  admit(probe, "n2");
  EXPECT_THAT(avoided(), IsEmpty());
  admit(submit(), "n1");
  EXPECT_THAT(avoided(), ElementsAre("n1"));
}

TEST_F(PoolFaults, QueuedJobsThatAllAvoidAHostDoNotKeepItFromItsProbe) {
  note_gpu_fault(db, campaign, "n1", "Xid 79", time);
  submit();
  const JobId newest = submit();
  EXPECT_THAT(probe_plan().cancel, IsEmpty());
  time += 30s;
  EXPECT_THAT(probe_plan().cancel, ElementsAre(newest));
  request_cancel(db, newest, "", time);
  EXPECT_THAT(probe_plan().cancel, IsEmpty());
  end_job(db, newest, "cancelled", "", time);
  EXPECT_EQ(probe_plan().submit, 1);
  submit();
  EXPECT_EQ(probe_plan().submit, 0);
  EXPECT_THAT(probe_plan().cancel, IsEmpty());
}

TEST_F(PoolFaults, AJobKeepsItsPlaceInTheQueueLongerAfterEachFailedProbeUnlessAPersonResumes) {
  pool.max_jobs = 1;
  for (int probe = 0; probe < 10; ++probe) {
    time += 1h;
    note_gpu_fault(db, campaign, "n1", "Xid 79", time);
  }
  const JobId only = submit();
  time += 4h;
  EXPECT_THAT(probe_plan().cancel, IsEmpty());
  resume_campaign(db, campaign, {});
  EXPECT_THAT(probe_plan().cancel, ElementsAre(only));
}

}  // namespace
}  // namespace promptherd
