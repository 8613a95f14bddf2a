#include "server/campaigns/control.hpp"
#include "server/campaigns/fairness.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/losses.hpp"
#include "server/export/results.hpp"
#include "server/fleet/jobs.hpp"
#include "server/store/migrate.hpp"
#include "tests/unit/campaigns.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;
using wire::Outcome;

// A campaign of four prompts in one chunk, and two workers, each in a job of its own with the same id.
class Rules : public ::testing::Test {
 protected:
  Rules() : db(folder / "db") {
    migrate(db);
    campaign = make_campaign(db, {.command = "x", .pools = {"p"}, .chunk_size = 4, .max_attempts = 2},
                             {"a", "b", "c", "d"}, now);
    for (const char* token : {"1", "2"}) {
      admit_worker(db, record_job(db, {.name = "p"}, {"", token}, now).id, {.protocol = wire::protocol_version}, now);
    }
  }

  wire::SyncReply call(WorkerId worker, wire::SyncRequest request) {
    request.worker = worker;
    now += 1ms;
    return sync_worker(db, worker, request, now).reply;
  }

  wire::Lease take(WorkerId worker) { return call(worker, {.engine_ready = true, .want = 1}).leases.at(0); }

  void report(WorkerId worker, const wire::Lease& lease, std::int64_t index, Outcome outcome, const char* text = "") {
    call(worker,
         {.held = {lease.id}, .reports = {{lease.id, campaign, index, outcome, {.text = text}}}, .engine_ready = true});
  }

  // Takes worker 1's lease away, and lets it call again as worker 3.
  void lose_first_worker() {
    now += 1h;
    call(2, {});
    ASSERT_EQ(rescue_workers(db, now - 1min, now), 1);
    admit_worker(db, 1, {.protocol = wire::protocol_version, .session = "again"}, now);
  }

  void report_late(const wire::Lease& lease, std::int64_t index, Outcome outcome, const char* text = "") {
    sync_worker(db, 1, {.worker = 3, .reports = {{lease.id, campaign, index, outcome, {.text = text}}}}, now);
  }

  Json result(std::int64_t index) { return list_results(db, campaign, {}, index, 1).items.at(0); }

  TemporaryFolder folder;
  Database db;
  TimePoint now{1000h};
  CampaignId campaign = 0;
};

TEST_F(Rules, ALeaseWhoseReplyWasLostIsSentAgainAndToNobodyElse) {
  const LeaseId id = take(1).id;
  EXPECT_THAT(call(2, {.want = 1}).leases, IsEmpty());
  EXPECT_EQ(take(1).id, id);
  EXPECT_THAT(call(1, {.held = {id}, .want = 1}).leases, IsEmpty());
}

TEST_F(Rules, ARepeatedReportChangesNothing) {
  const wire::Lease lease = take(1);
  for (const char* text : {"first", "second"}) {
    report(1, lease, 0, Outcome::done, text);
    report(1, lease, 1, Outcome::failed);
  }
  EXPECT_EQ(result(0)["text"], "first");
  EXPECT_EQ(result(1)["attempts"], 1);
}

TEST_F(Rules, ALostWorkerCostsNothingAndItsLateFailureIsIgnored) {
  const wire::Lease stale = take(1);
  report(1, stale, 0, Outcome::done);
  lose_first_worker();
  EXPECT_THAT(error_of([&] { call(1, {}); }), HasSubstr("Register again"));
  EXPECT_EQ(take(2).prompts.size(), 3U);
  report_late(stale, 1, Outcome::refused);
  EXPECT_EQ(result(1)["state"], "running");
  EXPECT_EQ(result(1)["attempts"], 0);
}

TEST_F(Rules, TheFirstSuccessWinsEvenUnderAStaleLease) {
  const wire::Lease stale = take(1);
  lose_first_worker();
  const wire::Lease fresh = take(2);
  report_late(stale, 0, Outcome::done, "late");
  for (std::int64_t index = 0; index < 4; ++index) report(2, fresh, index, Outcome::done, "fresh");
  report_late(stale, 1, Outcome::done, "late");
  EXPECT_EQ(result(0)["text"], "late");
  EXPECT_EQ(result(1)["text"], "fresh");
  EXPECT_EQ(load_campaign(db, campaign).counts.done, 4);
}

TEST_F(Rules, AJobCannotReportOnAnothersLease) {
  report(2, take(1), 0, Outcome::done);
  EXPECT_EQ(result(0)["state"], "running");
}

TEST_F(Rules, ASuspectIsChargedOnlyWhenItHasRunAlone) {
  const wire::Lease together = take(1);
  for (std::int64_t index = 0; index < 4; ++index) report(1, together, index, Outcome::suspected);
  EXPECT_EQ(result(0)["attempts"], 0);
  const wire::Lease alone = take(1);
  EXPECT_TRUE(alone.prompts.at(0).alone);
  report(1, alone, 0, Outcome::suspected);
  EXPECT_EQ(result(0)["attempts"], 1);
}

TEST_F(Rules, PauseRecallsALeaseAndCancelClosesIt) {
  const wire::Lease lease = take(1);
  pause_campaign(db, campaign);
  EXPECT_THAT(call(1, {.held = {lease.id}}).recalled, ElementsAre(lease.id));
  cancel_campaign(db, campaign, now);
  EXPECT_THAT(call(1, {.held = {lease.id}}).closed, ElementsAre(lease.id));
  report(1, lease, 0, Outcome::done);
  EXPECT_EQ(result(0)["state"], "cancelled");
}

TEST_F(Rules, AfterAFailedLoadTheNextWaits) {
  call(1, {.releases = {{take(1).id, "no such file", true}}});
  EXPECT_THAT(call(2, {.want = 1}).leases, IsEmpty());
  now += 1s;
  report(2, take(2), 0, Outcome::done);
  EXPECT_EQ(load_campaign(db, campaign).loading.failures, 0);
}

TEST_F(Rules, APromptThatWasWithTwoLostWorkersRunsAloneAndIsChargedForAThird) {
  for (WorkerId worker = 1; worker <= 3; ++worker) {
    if (worker > 1) admit_worker(db, 1, {.protocol = wire::protocol_version, .session = std::to_string(worker)}, now);
    const WorkerId id = db.integer("SELECT max(id) FROM workers WHERE job_id = 1").value_or(0);
    const auto leases = sync_worker(db, 1, {.worker = id, .engine_ready = true, .want = 9}, now).reply.leases;
    EXPECT_EQ(leases.at(0).prompts.size(), worker < 3 ? 4U : 1U);
    EXPECT_EQ(result(0)["attempts"], 0);
    now += 1h;
    rescue_workers(db, now - 1min, now);
  }
  EXPECT_EQ(result(0)["attempts"], 1);
  EXPECT_EQ(result(1)["attempts"], 0);
}

TEST(EngineKey, IsSharedOnlyWhereNothingThatIsLoadedCanHaveChanged) {
  const auto shared = [](const CampaignSpec& spec) { return engine_key_of(1, spec) == engine_key_of(2, spec); };
  EXPECT_TRUE(shared({.revision = "abc"}));
  EXPECT_FALSE(shared({}));
  EXPECT_FALSE(shared({.params = {{"lora", "/a"}}, .revision = "abc"}));
}

TEST(Fairness, WorkersSpreadEvenlyAndKeepTheirModelOnATie) {
  const TimePoint early{1h};
  const TimePoint late{2h};
  EXPECT_EQ(choose_campaign({{{1, true, late}, {0, false, late}}}, 0s), 1U);
  EXPECT_EQ(choose_campaign({{{1, false, early}, {1, true, late}}}, 2 * turn_length), 1U);
  EXPECT_EQ(choose_campaign({{{0, false, early}, {0, true, late}}}, 1s), 1U);
  EXPECT_EQ(choose_campaign({{{0, false, early}, {0, true, late}}}, turn_length), 0U);
}

TEST(Pace, CountsBatchesAndLeavesOutTimeInTheQueue) {
  Pace pace;
  for (int batch = 0; batch < 5; ++batch) {
    pace.add_prompt(batch == 0 ? 3h : 4s, 4s);
    for (int n = 1; n < 8; ++n) pace.add_prompt(0s, 4s);
  }
  EXPECT_NEAR(pace.per_second().value_or(0), 2.0, 0.001);
}

TEST_F(Rules, ARefusedPromptIsFailedFromTheStartAndNeverRetried) {
  Staging staging = begin_append(db, campaign, 2, 1);
  stage_prompts(db, staging, std::vector<PromptRow>{{.text = "e", .refusal = "no such option"}, {.text = "f"}});
  publish_append(db, staging, {});
  cancel_campaign(db, campaign, now);
  retry_prompts(db, campaign, 0, 6);
  EXPECT_EQ(result(4).at("state"), "failed");
  EXPECT_EQ(result(4).at("error"), "no such option");
  EXPECT_EQ(load_campaign(db, campaign).counts.pending, 5);
  take(1);
  const wire::Lease second = take(2);
  ASSERT_EQ(second.prompts.size(), 1U);
  EXPECT_EQ(second.prompts[0].text, "f");
}

TEST_F(Rules, StagedPromptsAreUnseenAndCanBeRemoved) {
  Staging staging = begin_append(db, campaign, 3, 1);
  stage_prompts(db, staging, std::vector<PromptRow>(3, {.text = "e"}));
  EXPECT_EQ(list_results(db, campaign, {}, 0, 100).items.size(), 4U);
  cancel_campaign(db, campaign, now);
  EXPECT_EQ(load_campaign(db, campaign).counts.total(), 4);
  EXPECT_TRUE(remove_leftovers(db, campaign, 2));
  EXPECT_FALSE(remove_leftovers(db, campaign, 2));
  EXPECT_EQ(db.integer("SELECT count(*) FROM prompts"), 4);
  EXPECT_EQ(db.integer("SELECT count(*) FROM chunks"), 1);
}

TEST_F(Rules, PublishingChangesAFewRowsHoweverManyChunksThereAre) {
  Staging staging = begin_append(db, campaign, 4002, 1);
  for (int step = 0; step < 2; ++step) stage_prompts(db, staging, std::vector<PromptRow>(2001, {.text = "e"}));
  EXPECT_EQ(waiting_chunks(db, campaign, 2000), 1);
  take(1);
  EXPECT_THAT(call(2, {.want = 1}).leases, IsEmpty());
  const auto changes = [&] { return db.integer("SELECT total_changes()").value_or(0); };
  const std::int64_t before = changes();
  publish_append(db, staging, {});
  EXPECT_LT(changes() - before, 10);
  EXPECT_EQ(waiting_chunks(db, campaign, 2000), 1001);
  EXPECT_EQ(db.integer("SELECT count(*) FROM chunks WHERE size <> 4"), 1);
}

TEST_F(Rules, ACallReadsNoCampaignButThoseThatCouldBeNext) {
  for (int count = 0; count < 50; ++count) make_campaign(db, {.command = "x", .pools = {"p"}}, {"a"}, now + 1s);
  db.run("UPDATE campaigns SET spec = 'reading this would throw' WHERE id > 2");
  const wire::Lease lease = take(1);
  report(1, lease, 0, Outcome::done);
  EXPECT_EQ(take(2).campaign, 2);
}

// Worker 1 has had one success, and then fails so many prompts that its host is suspect.
class Probes : public Rules {
 protected:
  Probes() {
    cancel_campaign(db, campaign, now);
    campaign =
        make_campaign(db, {.command = "x", .pools = {"p"}, .chunk_size = 20}, std::vector<std::string>(20, "a"), now);
    const wire::Lease lease = take(1);
    report(1, lease, 0, Outcome::done, "first");
    for (std::int64_t index = 1; index <= first_tolerance; ++index) report(1, lease, index, Outcome::failed);
    EXPECT_THAT(call(1, {.held = {lease.id}}).recalled, ElementsAre(lease.id));
    call(1, {.releases = {{lease.id}}});
  }

  std::int64_t probe(Outcome outcome) {
    const wire::Lease lease = take(1);
    EXPECT_EQ(lease.prompts.size(), 1U);
    report(1, lease, lease.prompts.at(0).index, outcome, "again");
    return lease.prompts.at(0).index;
  }
};

TEST_F(Probes, AControlThatSucceedsClearsTheHostAndReplacesNoResult) {
  EXPECT_EQ(probe(Outcome::failed), 19);
  EXPECT_EQ(probe(Outcome::done), 0);
  EXPECT_EQ(result(0)["text"], "first");
  EXPECT_EQ(take(1).prompts.size(), 19U);
}

TEST_F(Probes, AControlThatFailsExcludesTheHostAndChargesNoPrompt) {
  probe(Outcome::failed);
  EXPECT_EQ(probe(Outcome::failed), 0);
  EXPECT_THAT(call(1, {.want = 1}).leases, IsEmpty());
  EXPECT_TRUE(blocked_until(health_of_hosts(db, campaign)));
  EXPECT_EQ(db.integer("SELECT sum(failures) FROM prompts"), 0);
  EXPECT_EQ(result(0)["state"], "done");
}

TEST_F(Rules, ALateResultForACampaignThatIsBeingDeletedIsIgnored) {
  const wire::Lease lease = take(1);
  lose_first_worker();
  delete_campaign(db, campaign);
  report_late(lease, 0, Outcome::done);
  EXPECT_EQ(db.integer("SELECT count(*) FROM results"), 0);
}

}  // namespace
}  // namespace promptherd
