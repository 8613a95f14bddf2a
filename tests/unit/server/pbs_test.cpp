// The samples follow the formats in OpenPBS's source. None was captured from a running server.
#include "server/schedulers/pbs/pbs.hpp"

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::pbs {
namespace {

using Outcome = Submitted::Outcome;
using Phase = ListedJob::Phase;

CommandResult refused(const std::string& error, const std::string& output = "") {
  return {ExitStatus{.code = 153}, output, error};
}

Pool pbs_pool(Json keys) {
  keys["scheduler"] = "pbs";
  return parse_pool("p", keys, 0, pool_schemas());
}

Record job_with(const std::string& lines) { return read_records("Job Id: 7.pbs\n" + lines, "Job Id: ").at(0); }

TEST(Pbs, AJobIsOneChunkAndNothingIsAskedForTwice) {
  const Json keys = {{"queue", "gpu"},
                     {"cpus", 4},
                     {"memory", "2G"},
                     {"walltime", "30h"},
                     {"chunk", "gpu_type=a100:scratch_local=10gb"},
                     {"directives", {"-m b", "-ry"}}};
  const std::string text = header({.name = "ph-1", .folder = {"/a b"}, .pool = pbs_pool(keys)});
  EXPECT_EQ(text,
            "#PBS -N ph-1\n#PBS -S /bin/bash\n#PBS -j oe\n#PBS -o /dev/null\n#PBS -q gpu\n"
            "#PBS -l select=1:ncpus=4:mem=2048mb:ngpus=1:gpu_type=a100:scratch_local=10gb\n"
            "#PBS -l walltime=30:00:00\n#PBS -m b\n#PBS -ry\ncd '/a b' && exec >>log 2>&1 || exit 72\n");
  EXPECT_EQ(interactive_command(pbs_pool({{"select", false}, {"cpus", 12}, {"gpu_resource", "gpus"}})),
            "qsub -I -l ncpus=12,gpus=1");
  EXPECT_EQ(interactive_command(pbs_pool({{"select", false}, {"cpus", 12}, {"directives", {"-l ncpus=2"}}})),
            "qsub -I -l ngpus=1 -l ncpus=2");
}

TEST(Pbs, APoolCannotAskForMoreThanOneNodeOrHideItsJobs) {
  const auto error_with = [](const char* key, const Json& value) {
    return error_of([&] { pbs_pool({{key, value}}); });
  };
  for (const char* directive : {"-Nx", "-P lab -J 1-4", "-W block=true", "-z", "-I"})
    EXPECT_THAT(error_with("directives", Json::array({directive})), HasSubstr("must decide itself")) << directive;
  for (const char* directive : {"-l select=2:ngpus=1", "-lnodes=1", "-l place=free,select=1"})
    EXPECT_THAT(error_with("directives", Json::array({directive})), HasSubstr("one chunk")) << directive;
  EXPECT_THAT(error_with("directives", Json::array({"-q gpu"})), HasSubstr("Use the key queue"));
  for (const char* chunk : {"2:model=a", "model=a+1", "select=1"})
    EXPECT_THAT(error_with("chunk", chunk), HasSubstr("one node")) << chunk;
  EXPECT_THAT(error_with("chunk", "model=a:ngpus=2"), HasSubstr("Use the keys"));
  EXPECT_FALSE(
      pbs_pool({{"chunk", "gpu_mem=40gb"}, {"directives", {"-l soft_walltime=60"}}}).directives_set_time_limit);
  EXPECT_TRUE(pbs_pool({{"directives", {"-lplace=free,walltime=60"}}}).directives_set_time_limit);
}

TEST(Pbs, SubmissionsAreToldApart) {
  EXPECT_EQ(read_submission({ExitStatus{}, "1.5 hours are charged\n41.pbs-01.example.org\n7\n"}).id,
            "41.pbs-01.example.org");
  EXPECT_EQ(read_submission({ExitStatus{}, "Welcome\n"}).outcome, Outcome::unknown);
  EXPECT_EQ(read_submission({}).outcome, Outcome::unknown);
  for (const auto& [error, outcome] : std::map<std::string, Outcome>{
           {"Communication failure.\nqsub: cannot connect to server pbs (errno=15031)", Outcome::deferred},
           {"qsub: would exceed queue gpu's per-user limit of jobs in 'Q' state", Outcome::deferred},
           {"qsub: Maximum number of jobs for user ada already in complex", Outcome::deferred},
           {"qsub: Queue is not enabled", Outcome::deferred},
           {"qsub: End of File", Outcome::unknown},
           {"qsub: Error (15031) submitting job", Outcome::unknown},
           {"qsub: Job violates queue and/or server resource limits", Outcome::rejected},
           {"qsub: Name a project with -P", Outcome::rejected}}) {
    EXPECT_EQ(read_submission(refused(error)).outcome, outcome) << error;
  }
}

TEST(Pbs, AListingMustAccountForEveryJob) {
  const std::string one = "Welcome\nJob Id: 7.pbs\n    Job_Name = ph-\n\t1\n    job_state = R\n\n";
  const std::string gone =
      "qstat: Unknown Job Id 8.pbs\nqstat: 9.pbs Job has finished, use -x or -H to obtain historical job information\n";
  EXPECT_EQ(read_jobs(refused(gone, one), 3).at(0).get("Job_Name"), "ph-1");
  EXPECT_THAT(error_of([&] { read_jobs(refused("qstat: cannot connect to server pbs (errno=111)\n" + gone, one), 4); }),
              HasSubstr("cannot connect"));
  EXPECT_THAT(error_of([] { read_jobs({ExitStatus{}, "Job Id: 7.pbs\n    Job_Name = ph-1\n"}, 1); }),
              HasSubstr("no listing"));
  EXPECT_THAT(error_of([&] { read_jobs({.output = one}, 1); }), HasSubstr("did not answer"));
}

TEST(Pbs, OnlyAHoldThatNoUserCanReleaseIsFinal) {
  const auto phase = [](const char* state, const char* holds, const char* comment) {
    return listed_job(
               job_with(fmt::format(" job_state = {}\n Hold_Types = {}\n comment = {}\n", state, holds, comment)))
        .phase;
  };
  EXPECT_EQ(phase("H", "s", "job held, too many failed attempts to run"), Phase::stuck);
  EXPECT_EQ(phase("H", "p", ""), Phase::stuck);
  EXPECT_EQ(phase("H", "u", "Job held by ada"), Phase::queued);
  EXPECT_EQ(phase("H", "s", ""), Phase::queued);
  EXPECT_EQ(phase("Q", "n", "Can Never Run: Insufficient amount of server resource: scratch_fs"), Phase::queued);
  EXPECT_EQ(phase("S", "n", ""), Phase::running);
  EXPECT_EQ(phase("E", "n", ""), Phase::running);
  EXPECT_EQ(phase("M", "n", ""), Phase::queued);
}

TEST(Pbs, AnEndSaysWhoCausedIt) {
  const auto end = [](int substate, int code) {
    const ListedJob job =
        listed_job(job_with(fmt::format(" job_state = F\n substate = {}\n Exit_status = {}\n", substate, code)));
    return fmt::format("{}{}", job.detail, job.interrupted ? " (interrupted)" : "");
  };
  EXPECT_EQ(end(92, 0), "exit status 0");
  EXPECT_EQ(end(91, 271), "exit status 271, signal 15 (interrupted)");
  EXPECT_EQ(end(93, 267), "exit status 267, signal 11");
  EXPECT_EQ(end(93, -27), "exit status -27, it used more memory than it asked for");
  EXPECT_EQ(end(93, -20), "exit status -20, its node was out of reach (interrupted)");
  EXPECT_EQ(end(93, 72), "exit status 72, its node cannot write to promptherd's home");
}

TEST(Pbs, AccountingHasUnitsAndNoVariables) {
  const Accounting record =
      accounting_of(job_with(" job_state = F\n exec_host = g1/0*4\n resources_used.cput = 01:00:05\n"
                             " resources_used.mem = 2048kb\n resources_used.walltime = 100:00:00\n"
                             " resources_used.gpu_percent = 93\n Variable_List = A=1,F=() {\n}\n Exit_status = -29\n"))
          .value_or(Accounting());
  EXPECT_EQ(std::tie(record.host, record.exit_code, record.cpu_seconds, record.wall_seconds, record.max_memory_bytes),
            std::tuple("g1", -29, 3605, 360'000, 2 << 20));
  EXPECT_EQ(record.gpu.at("gpu_percent"), 93);
  EXPECT_FALSE(record.fields.contains("Variable_List"));
  EXPECT_FALSE(accounting_of(job_with(" job_state = E\n")));
}

std::string site_answer(const std::vector<std::string>& command) {
  const auto queue = [](const char* name, const char* type, const char* more) {
    return fmt::format("Queue: {}\n    queue_type = {}\n{}    enabled = True\n    started = True\n\n", name, type,
                       more);
  };
  if (command.at(1) == "-B") return "Server: pbs\n    default_queue = route\n    resources_max.walltime = 72:00:00\n";
  if (command.at(1) == "-Q") {
    return queue("route", "Route", "    route_destinations = cpu,inner,rou\n\tte\n") +
           queue("inner", "Execution",
                 "    from_route_only = True\n    default_chunk.Qlist = a\n    resources_max.walltime = 04:00:00\n") +
           queue("cpu", "Execution", "    resources_max.ngpus = 0\n") + queue("own", "Execution", "") +
           queue("all", "Execution", "    default_chunk.mem = 1gb\n") + queue("R12", "Execution", "") +
           queue("apart", "Execution", "    partition = p2\n");
  }
  const auto vnode = [](const char* name, const char* host, int gpus, int cpus, const char* more) {
    return fmt::format("{0}\n     {5}host = {1}\n     {5}ngpus = {2}\n     {5}ncpus = {3}\n     {5}mem = {3}gb\n{4}\n",
                       name, host, gpus, cpus, more, "resources_available.");
  };
  const char* labels = "     resources_available.Qlist = b,a\n     resources_available.gpu_model = a100\n";
  return "Welcome\n" + vnode("g1", "g1", 0, 0, "") + vnode("g1[0]", "g1", 2, 16, labels) +
         vnode("g1[1]", "g1", 2, 16, labels) + vnode("g2", "g2", 1, 2, "") +
         vnode("g3", "g3", 8, 8, "     queue = own\n") + vnode("c1", "c1", 0, 64, "");
}

TEST(Pbs, TheSurveyFollowsRoutesLabelsAndVnodes) {
  const std::vector<GpuQueue> queues = survey().list_queues(site_answer, false);
  EXPECT_THAT(names_of(queues,
                       [](const GpuQueue& queue) {
                         return fmt::format("{}{}: {} nodes, {} GPUs, {} CPUs and {} MiB each, {}", queue.name,
                                            queue.is_default ? "*" : "", queue.nodes, queue.gpu_count(),
                                            queue.cpus_per_gpu, queue.memory_mib_per_gpu, describe_time_limit(queue));
                       }),
              ElementsAre("route*: 1 nodes, 4 GPUs, 8 CPUs and 8192 MiB each, 4h",
                          "own: 1 nodes, 8 GPUs, 1 CPUs and 1024 MiB each, 72h",
                          "all: 2 nodes, 5 GPUs, 2 CPUs and 2048 MiB each, 72h"));
  EXPECT_THAT(survey().pool_lines(queues.at(0)), HasSubstr("# chunk = \"gpu_model=a100\"\n"));
}

}  // namespace
}  // namespace promptherd::pbs
