
#include "server/schedulers/slurm/slurm.hpp"

#include <fmt/format.h>

#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using enum Submitted::Outcome;
using Phase = ListedJob::Phase;

Submitted answer(int code, const std::string& output, const std::string& error = "") {
  return slurm::read_submission({ExitStatus{.code = code}, output, error});
}

TEST(Slurm, TheIdIsFoundAmongOtherOutput) {
  EXPECT_EQ(answer(0, "Welcome to node 7\n3 credits left\n42\n", "17").id, "42");
  EXPECT_EQ(answer(0, "Submitted batch job 42\n").id, "42");
  EXPECT_EQ(answer(0, "42;north\n").cluster, "north");
  EXPECT_EQ(answer(0, "Welcome\n").outcome, unknown);
}

TEST(Slurm, ATimeoutMayHaveMadeAJobAndALimitIsNoRejection) {
  EXPECT_EQ(slurm::read_submission({}).outcome, unknown);
  EXPECT_EQ(answer(1, "", "sbatch: error: Socket timed out on send/recv operation").outcome, unknown);
  EXPECT_EQ(answer(1, "", "sbatch: error: QOSMaxSubmitJobPerUserLimit").outcome, deferred);
  EXPECT_EQ(answer(1, "", "Unable to contact slurm controller (connect failure)").outcome, deferred);
  EXPECT_EQ(answer(1, "", "sbatch: error: Invalid partition name specified").outcome, rejected);
}

TEST(Slurm, AListingHasOnlyOurJobsAndUnknownStatesAreAlive) {
  Listing listing;
  slurm::read_listing(
      "CLUSTER: north\n1|RUNNING|None|ph-a-1\n2|PENDING|JobHeldUser|ph-a-2\n3|PENDING|PartitionTimeLimit|ph-a-3\n"
      "4|PREEMPTED|None|ph-a-4\n5|NOVEL|None|ph-a-5\n6|RUNNING|None|ph-b-1\n7|RUNNING|None|a|b\n",
      "ph-a-", "north", listing);
  std::vector<Phase> phases;
  for (const auto& [name, job] : listing) phases.push_back(job.phase);
  EXPECT_THAT(phases, ElementsAre(Phase::running, Phase::queued, Phase::stuck, Phase::ended, Phase::queued));
  EXPECT_EQ(listing["ph-a-2"].detail, "PENDING (JobHeldUser)");
  EXPECT_TRUE(listing["ph-a-4"].interrupted);
}

TEST(Slurm, ThePoolsDirectivesReplaceGeneratedOnes) {
  JobRequest request{.name = "n", .pool = {.queue = "gpu", .memory_mib = 2048, .walltime = std::chrono::seconds(61)}};
  EXPECT_THAT(slurm::header(request),
              AllOf(HasSubstr("--gres=gpu:1\n"), HasSubstr("--mem=2048M\n"), HasSubstr("--time=2\n")));
  request.pool.directives = {"--mem-per-cpu=1G", "--gpus=a100:1", "-pother"};
  EXPECT_THAT(slurm::header(request), AllOf(Not(HasSubstr("--gres")), Not(HasSubstr("--mem=")),
                                            Not(HasSubstr("--partition")), HasSubstr("#SBATCH -pother\n")));
}

TEST(Slurm, ThePoolsKeysBecomeDirectives) {
  const Pool pool = parse_pool("p",
                               parse_json(R"({"scheduler": "slurm", "gpu_type": "a100", "account": "lab", "qos": "long",
      "constraint": "x|y", "mail": "a@b.example", "walltime": "2h", "requeue": true, "directives": ["-M north"]})",
                                          "it"),
                               0, pool_schemas());
  const std::string header = slurm::header({.name = "n", .pool = pool});
  for (const char* option : {"--gres=gpu:a100:1", "--account=lab", "--qos=long", "--constraint=x|y",
                             "--mail-user=a@b.example", "--signal=B:USR1@30", "--requeue"}) {
    EXPECT_THAT(header, HasSubstr(fmt::format("#SBATCH {}\n", option)));
  }
  EXPECT_EQ(slurm::cluster_of(pool), "north");
}

TEST(Slurm, AccountingTakesTheSizeFromTheSteps) {
  const Accounting accounting =
      slurm::read_sacct(
          "5|n|CANCELLED by 7|0:0|65|1-01:00:01||n1|cpu=1\n5.batch|batch|FAILED|0:15|66|00:01.5|2M|n1|cpu=1\n", "n")
          .value_or(Accounting{});
  EXPECT_EQ(accounting.state, "CANCELLED by 7");
  EXPECT_EQ(accounting.cpu_seconds, 90'001);
  EXPECT_EQ(accounting.max_memory_bytes, 2 << 20);
}

TEST(Slurm, AnEnclosingJobDoesNotLeak) {
  const Environment given = {{"SLURM_JOB_ID", "1"}, {"SLURM_CONF", "c"},       {"SRUN_CPUS_PER_TASK", "2"},
                             {"PATH", "p"},         {"SBATCH_ACCOUNT", "lab"}, {"PMIX_RANK", "0"}};
  EXPECT_EQ(slurm::clean_environment(given, ""),
            (Environment{{"PATH", "p"}, {"SBATCH_ACCOUNT", "lab"}, {"SLURM_CONF", "c"}}));
  EXPECT_FALSE(slurm::clean_environment(given, "#SBATCH -A other\n").contains("SBATCH_ACCOUNT"));
}

}  // namespace
}  // namespace promptherd
