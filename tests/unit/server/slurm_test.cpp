
#include "server/schedulers/slurm/slurm.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"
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

bool is_stuck(const std::string& job) {
  return slurm::can_never_start(
      slurm::Record(job),
      "PartitionName=long AllowAccounts=lab QoS=N/A MaxTime=2-00:00:00 State=UP MaxMemPerNode=UNLIMITED\n"
      "PartitionName=short AllowAccounts=ALL QoS=N/A MaxTime=01:00:00 State=UP MaxMemPerNode=1024\n"
      "PartitionName=endless AllowAccounts=ALL QoS=small MaxTime=UNLIMITED State=DOWN MaxMemPerNode=1024\n");
}

TEST(Slurm, ReasonsThatNoWaitingClearsAreFinal) {
  for (const char* reason :
       {"QOSMaxCpuPerNode", "QOSMaxGRESPerNode", "AssocMaxMemPerNode", "QOSMaxWallDurationPerJobLimit",
        "AssocMaxGRESMinutesPerJob", "QOSMinGRES", "MaxMemPerLimit", "ReservationDeleted", "JobHoldMaxRequeue",
        "BadConstraints", "PartitionConfig", "launch failed requeued held", "user env retrieval failed requeued held",
        "Job's QOS not permitted to use this partition (long allows a not b)",
        "uid_1000_not_in_group_permitted_to_use_this_partition_(long)._groups_allowed:_lab"}) {
    EXPECT_TRUE(slurm::may_be_final(reason)) << reason;
    EXPECT_TRUE(is_stuck("Partition=long Reason=" + replace_all(reason, " ", "_"))) << reason;
  }
  for (const char* reason :
       {"", "Resources", "Priority", "Reservation", "PartitionDown", "JobHeldAdmin", "job requeued in held state",
        "QOSMaxNodePerUserLimit", "QOSMaxJobsPerUserLimit", "MaxNodePerAccount", "AssocMaxJobsLimit", "AssocGrpGRES",
        "QOSGrpCPUMinutesLimit", "Constraints", "ReqNodeNotAvail, Reserved for maintenance"}) {
    EXPECT_FALSE(slurm::may_be_final(reason)) << reason;
  }
}

TEST(Slurm, AReasonIsFinalOnlyIfItHoldsForEveryPartition) {
  const std::string too_long = "Reason=PartitionTimeLimit Partition=long,short ";
  EXPECT_FALSE(is_stuck(too_long + "TimeLimit=02:00:00 TimeMin=N/A"));
  EXPECT_FALSE(is_stuck(too_long + "TimeLimit=3-00:00:00 TimeMin=2-00:00:00"));
  EXPECT_TRUE(is_stuck(too_long + "TimeLimit=2-00:01:00 TimeMin=N/A"));
  EXPECT_TRUE(is_stuck(too_long + "TimeLimit=UNLIMITED TimeMin=N/A"));
  EXPECT_FALSE(is_stuck("Reason=PartitionTimeLimit Partition=short,endless TimeLimit=UNLIMITED"));
  EXPECT_FALSE(is_stuck("Reason=PartitionTimeLimit Partition=short,unseen TimeLimit=02:00:00"));
  EXPECT_FALSE(is_stuck("Reason=PartitionConfig Partition=short TimeLimit=02:00:00 TimeMin=00:05:00"));
  EXPECT_TRUE(is_stuck("Reason=PartitionConfig Partition=short TimeLimit=02:00:00 TimeMin=N/A"));
  EXPECT_FALSE(is_stuck("Reason=PartitionConfig Partition=endless TimeLimit=02:00:00 TimeMin=N/A"));

  EXPECT_FALSE(is_stuck("Reason=MaxMemPerLimit Partition=long,short"));
  EXPECT_TRUE(is_stuck("Reason=MaxMemPerLimit Partition=short,endless"));
  EXPECT_FALSE(is_stuck("Reason=AccountNotAllowed Partition=long,short"));
  EXPECT_FALSE(is_stuck("Reason=QOSMaxGRESPerNode Partition=long,endless"));
  EXPECT_TRUE(is_stuck("Reason=QOSMaxGRESPerNode Partition=long,short"));
  EXPECT_TRUE(is_stuck("Reason=ReservationDeleted Partition=long,unseen"));
}

TEST(Slurm, ExcludedHostsBecomeNodesAndJoinThePoolsOwn) {
  const auto option = [](std::vector<std::string> hosts, std::vector<std::string> directives = {}) {
    return slurm::exclude_option({.pool = {.directives = std::move(directives)}, .excluded_hosts = std::move(hosts)},
                                 "CLUSTER: north\nn1|n1\nn1|n1\nn10|n10\ngpu2|ip-2.site.example\n");
  };
  EXPECT_EQ(option({"N1.site.example", "ip-2", "stranger", "n1,n10"}), "--exclude=gpu2,n1");
  EXPECT_EQ(option({"stranger"}, {"--exclude=a"}), "");
  for (const char* own : {"--exclude=a[1-3]", "--exclude 'a[1-3]'", "-xa[1-3]", "--exclusive -x a[1-3] --nice=1"})
    EXPECT_EQ(option({"n1"}, {own}), "--exclude=a[1-3],n1");
  EXPECT_EQ(option({"n1"}, {"--exclude=./nodes"}), "");
}

TEST(Slurm, OnlyARangeOfWallTimesLetsAJobBeShortened) {
  JobRequest request{.pool = {.walltime = 1h, .min_walltime = 61s, .max_walltime = 4h}};
  EXPECT_THAT(slurm::header(request), AllOf(HasSubstr("--time=60\n"), HasSubstr("--time-min=2\n")));
  request.pool.min_walltime = 1h;
  EXPECT_THAT(slurm::header(request), Not(HasSubstr("--time-min")));
  EXPECT_EQ(slurm::prelude(request.pool), "");
  EXPECT_THAT(slurm::header({.pool = {.walltime = 1h}}), Not(HasSubstr("--time-min")));
}

TEST(Slurm, TheScriptWorksOutTheGrantedTimeOrAssumesTheShortest) {
  const std::string prelude = slurm::prelude({.walltime = 4h, .min_walltime = 10min, .max_walltime = 4h});
  for (const auto& [answer, seconds] : {std::pair{"echo 8:09", "489"},
                                        {"echo 1:00:08", "3608"},
                                        {"echo 29-01:02:03", "2509323"},
                                        {"echo INVALID", "600"},
                                        {"false", "600"}}) {
    const std::string script = fmt::format("squeue() {{ {}; }}\n{}echo $PROMPTHERD_SECONDS_LEFT", answer, prelude);
    EXPECT_EQ(trim(run_command({{"/bin/bash", "-c", script}, current_environment()}, 1min).output), seconds);
  }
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
