#include "server/schedulers/htcondor/htcondor.hpp"

#include "server/fleet/job_needs.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using enum Submitted::Outcome;
using Phase = ListedJob::Phase;

Pool pool_with(const std::string& keys) {
  return parse_pool("p", parse_json(R"({"scheduler": "htcondor", )" + keys + "}", "it"), 0, pool_schemas());
}

TEST(HTCondor, OnlyAHoldThatNoPersonSetIsStuck) {
  Listing listing;
  htcondor::read_listing(R"(Notice [1]
[
{"PromptherdJob": "ph-1", "ClusterId": 5, "ProcId": 0, "JobStatus": 5, "HoldReasonCode": 1},
{"PromptherdJob": "ph-2", "JobStatus": 5, "HoldReasonCode": 34, "HoldReason": "too much memory"},
{"PromptherdJob": "ph-3", "JobStatus": 42}, {"JobStatus": 2}
]
)",
                         "ph-", "schedd", listing);
  ASSERT_EQ(listing.size(), 3U);
  EXPECT_EQ(listing["ph-1"].id, "5.0");
  EXPECT_EQ(listing["ph-1"].phase, Phase::queued);
  EXPECT_EQ(listing["ph-2"].phase, Phase::stuck);
  EXPECT_EQ(listing["ph-2"].detail, "held: too much memory");
  EXPECT_EQ(listing["ph-3"].phase, Phase::queued);
  EXPECT_THAT(error_of([&] { htcondor::read_listing("[\n{\"JobStatus\": 2},", "ph-", "", listing); }),
              HasSubstr("cut short"));
}

TEST(HTCondor, AMisspeltKeywordIsARejection) {
  EXPECT_EQ(htcondor::read_dry_run(
                {ExitStatus{}, "", "WARNING: the line 'requst_gpus = 1' was unused by condor_submit. Is it a typo?"})
                .outcome,
            rejected);
  EXPECT_EQ(htcondor::read_submission({ExitStatus{}, "3 - 4\n12.0 - 12.0\n"}).id, "12.0");
  EXPECT_EQ(htcondor::read_submission({ExitStatus{.code = 1}, "", "would exceed MAX_JOBS_PER_OWNER"}).outcome,
            deferred);
}

TEST(HTCondor, AJobHasNotStartedWhileItsInputIsOnItsWay) {
  Listing listing;
  htcondor::read_listing(R"([
{"PromptherdJob": "ph-1", "JobStatus": 2, "TransferringInput": true, "TransferQueued": true},
{"PromptherdJob": "ph-2", "JobStatus": 2, "TransferringInput": true, "TransferQueued": false},
{"PromptherdJob": "ph-3", "JobStatus": 2, "TransferringInput": false, "TransferQueued": true}
])",
                         "ph-", "", listing);
  EXPECT_EQ(listing["ph-1"].phase, Phase::queued);
  EXPECT_THAT(listing["ph-1"].detail, HasSubstr("its turn"));
  EXPECT_TRUE(listing["ph-2"].starting);
  EXPECT_EQ(listing["ph-3"].phase, Phase::running);  // It is its output that waits.
}

TEST(HTCondor, OnlyAFailureThatWillNotPassIsARejection) {
  const auto answer = [](const std::string& error) {
    return htcondor::read_submission({ExitStatus{.code = 1}, "", "\nERROR: " + error + "\n"});
  };
  const std::string commit = "Failed to commit job submission into the queue.";
  EXPECT_EQ(answer("Can't find address of local schedd").outcome, deferred);
  EXPECT_EQ(answer("Can't find address of schedd one.example.org").outcome, deferred);
  EXPECT_EQ(answer(commit).outcome, unknown);
  EXPECT_EQ(answer(commit + "\nERROR: stream_out and stream_err are no longer supported").outcome, rejected);
  const Submitted expired = answer("store_cred of Kerberos credential failed");
  EXPECT_EQ(expired.outcome, deferred);
  EXPECT_THAT(expired.message, HasSubstr("`kinit`"));
}

TEST(HTCondor, ExcludedHostsAreAddedToTheRequirementsThatCount) {
  const auto described = [](const std::string& keys) {
    return htcondor::description({.name = "n", .pool = pool_with(keys), .excluded_hosts = {"a", "b.org", "$(x)\""}});
  };
  const std::string avoided = R"re(!regexp("^(a([.].*)?|b([.]org)?)$", TARGET.Machine, "i"))re"
                              "\nqueue\n";
  EXPECT_THAT(described(R"("gpus": 1)"), HasSubstr("\nrequirements = " + avoided));
  EXPECT_THAT(described(R"("requirements": "A || B")"), HasSubstr("\nrequirements = (A || B) && " + avoided));
  EXPECT_THAT(described(R"("requirements": "A", "directives": ["Requirements = C == 1"])"),
              HasSubstr("\nrequirements = (C == 1) && " + avoided));
}

TEST(HTCondor, EachEngineOfAJobAddsToItsNeeds) {
  constexpr std::int64_t gib = 1 << 30;
  const auto needs = [](const Pool& pool, std::int64_t weights) {
    const JobNeeds found = needs_for(pool, weights, weights);
    return std::pair(found.memory_mib / 1024, found.disk_mib / 1024);
  };
  using Gib = std::pair<std::int64_t, std::int64_t>;
  EXPECT_EQ(needs(pool_with(R"("gpus": 2)"), 7 * gib), Gib(22, 9));
  EXPECT_EQ(needs(pool_with(R"("gpus": 2)").for_engines_of(2), 140 * gib), Gib(72, 141));
  EXPECT_EQ(needs(pool_with(R"("gpus": 0, "scratch": "/scratch")"), 2 * gib), Gib(6, 2));
}

TEST(HTCondor, AFlavourIsTheWallTime) {
  const Pool pool = pool_with(R"("mail": "a@b.example", "directives": ["+JobFlavour = \"espresso\""])");
  EXPECT_EQ(pool.walltime, std::chrono::minutes(20));
  EXPECT_THAT(htcondor::description({.name = "n", .pool = pool}),
              AllOf(HasSubstr("notify_user = a@b.example\n"), HasSubstr("> 1200\n"),
                    HasSubstr("+JobFlavour = \"espresso\"\nqueue\n")));
}

TEST(HTCondor, AskingForFileTransferMeansThatNoFilesAreShared) {
  EXPECT_TRUE(pool_with(R"("directives": ["should_transfer_files = IF_NEEDED"])").shared_filesystem);
  EXPECT_FALSE(pool_with(R"("directives": ["Should_Transfer_Files = YES"])").shared_filesystem);
}

TEST(HTCondor, DirectivesThatWouldMisleadAreRefused) {
  for (const auto& [directive, message] :
       std::map<std::string, std::string>{{"+JobFlavour = espresso", "without quotes"},
                                          {"queue 5", "as an option"},
                                          {"Executable = x", "decide itself"}}) {
    EXPECT_THAT(error_of([&] { pool_with(R"("directives": [")" + directive + "\"]"); }), HasSubstr(message));
  }
  EXPECT_THAT(error_of([] { pool_with(R"("qos": "x")"); }), HasSubstr("means nothing to the htcondor scheduler"));
}

}  // namespace
}  // namespace promptherd
