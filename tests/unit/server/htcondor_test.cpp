#include "server/schedulers/htcondor/htcondor.hpp"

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
