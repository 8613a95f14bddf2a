
#include "server/schedulers/gridengine/gridengine.hpp"

#include <fmt/format.h>

#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using enum Submitted::Outcome;
using Phase = ListedJob::Phase;

CommandResult failure(const std::string& error) { return {ExitStatus{.code = 1}, "", error}; }

std::string job_in(const std::string& state) {
  return fmt::format("<job_list><JB_job_number>7</JB_job_number><JB_name>ph-{0}</JB_name><state>{0}</state></job_list>",
                     state);
}

TEST(GridEngine, StatesAreReadLetterByLetter) {
  const Listing listing =
      gridengine::read_listing("Welcome <user>\n<?xml version='1.0'?>\n<job_info xmlns:xsd=\"x\"><queue_info>" +
                                   job_in("hr") + job_in("dr") + "</queue_info><job_info>" + job_in("hqw") +
                                   job_in("Eqw") + job_in("Rq") + job_in("x") + "</job_info></job_info>\nBye",
                               "ph-");
  std::map<std::string, Phase> phases;
  for (const auto& [name, job] : listing) phases[job.detail] = job.phase;
  EXPECT_EQ(phases, (std::map<std::string, Phase>{{"hr", Phase::running},
                                                  {"dr", Phase::running},
                                                  {"hqw", Phase::queued},
                                                  {"Eqw", Phase::stuck},
                                                  {"Rq", Phase::queued},
                                                  {"x", Phase::queued}}));
}

TEST(GridEngine, HalfAListingIsNoListing) {
  for (const std::string& output :
       {std::string(), "<job_info><queue_info>" + job_in("r"), std::string("<job_info><job_info></job_info>")}) {
    EXPECT_THAT(error_of([&] { gridengine::read_listing(output, "ph-"); }), HasSubstr("no listing"));
  }
}

TEST(GridEngine, SubmissionsAreToldApart) {
  EXPECT_EQ(gridengine::read_submission({ExitStatus{}, "JSV: 2 limits added\n41\n"}).id, "41");
  EXPECT_EQ(gridengine::read_submission({}).outcome, unknown);
  EXPECT_EQ(gridengine::read_submission(failure("job rejected: Only 5 jobs are allowed per user")).outcome, deferred);
  EXPECT_EQ(gridengine::read_submission(failure("Unable to run job: unknown resource \"gpu\"")).outcome, rejected);
}

TEST(GridEngine, ExcludedHostsAreNamedWithAnyDomainUnlessThePoolChoosesHosts) {
  JobRequest request{.excluded_hosts = {"G1.example.org", "g2", "odd|*"}};
  EXPECT_THAT(gridengine::exclusion_options(request), ElementsAre("-l", "h=!(g1|g1.*|g2|g2.*)"));
  request.pool.directives = {"-l arch=lx-amd64"};
  EXPECT_EQ(gridengine::exclusion_options(request).size(), 2);
  request.pool.directives = {"-l gpu=1,hostname=g*"};
  EXPECT_TRUE(gridengine::exclusion_options(request).empty());
  EXPECT_TRUE(gridengine::exclusion_options({}).empty());
}

TEST(GridEngine, VerificationProvesNothingAboutAMeasuredResource) {
  const auto verdict = [](const std::string& resource) {
    return gridengine::read_verification(
               failure("requests unknown resource (" + resource + ")\nverification: no suitable queues"), {})
        .outcome;
  };
  EXPECT_EQ(verdict("mem_free"), deferred);
  EXPECT_EQ(verdict("NVIDIA_GPUS"), rejected);
}

TEST(GridEngine, ThePoolBecomesDirectives) {
  const Pool pool =
      parse_pool("p",
                 parse_json(R"({"scheduler": "gridengine", "queue": "a.q", "gpu_resource": "gpu", "cpus": 4,
      "parallel_environment": "smp", "memory": "2G", "walltime": "1h", "directives": ["-q b.q"]})",
                            "it"),
                 0, pool_schemas());
  EXPECT_THAT(gridengine::header({.name = "n", .pool = pool}),
              AllOf(HasSubstr("#$ -l gpu=1\n#$ -l mem_free=2048M\n#$ -l h_rt=3600\n#$ -pe smp 4\n#$ -q b.q\n"),
                    HasSubstr("#$ -notify\n"), Not(HasSubstr("a.q")), Not(HasSubstr("-V"))));
}

TEST(GridEngine, AccountingOfVersion8IsTheLastRunWithItsUnits) {
  const std::string run =
      "=======\nhostname     n1   \njobname      ph-1  \nru_wallclock 12s\nru_maxrss    2.000KB\ncpu          0.500s\n";
  const Accounting accounting =
      gridengine::read_qacct(
          run + "failed       0\nexit_status  99\n" + run +
              "failed       37  : qmaster enforced h_rt\nexit_status  137                  (Killed)\n",
          "ph-1")
          .value_or(Accounting{});
  EXPECT_EQ(accounting.state, "failed 37 : qmaster enforced h_rt");
  EXPECT_EQ(accounting.exit_code, 137);
  EXPECT_EQ(accounting.wall_seconds, 12);
  EXPECT_EQ(accounting.max_memory_bytes, 2 << 20);
  EXPECT_FALSE(gridengine::read_qacct(run, "another"));
}

TEST(GridEngine, AccountingOfGridwareHasItsGpuFigures) {
  const Accounting accounting = gridengine::read_qacct(R"(==============================================================
hostname                           n2.example
jobname                            ph-1
qsub_time                          2026-03-01 08:00:02.500000
submit_cmd_line                    qsub -terse job.sh
failed                             0
exit_status                        0
ru_wallclock                       60
ru_maxrss                          1000
wallclock                          61.250
cpu                                58.000
maxrss                             4096000
nvidia_energy_consumed             9000.000
nvidia_power_usage_avg             150.500
)",
                                                       "ph-1")
                                    .value_or(Accounting{});
  EXPECT_EQ(accounting.host, "n2.example");
  EXPECT_EQ(accounting.wall_seconds, 61.25);
  EXPECT_EQ(accounting.max_memory_bytes, 4096000);
  EXPECT_EQ(dump_json(accounting.gpu), R"({"nvidia_energy_consumed":9000.0,"nvidia_power_usage_avg":150.5})");
  EXPECT_EQ(accounting.fields["qsub_time"], "2026-03-01 08:00:02.500000");
}

}  // namespace
}  // namespace promptherd
