#include "cli/init/draft.hpp"
#include "cli/init/pool_file.hpp"
#include "cli/init/sites.hpp"
#include "common/base/text.hpp"
#include "server/config/config.hpp"
#include "server/schedulers/scheduler.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::cli {
namespace {

using namespace std::chrono_literals;

SchedulerQuery answering(std::map<std::string, std::string> outputs) {
  return
      [outputs = std::move(outputs)](const std::vector<std::string>& command) { return outputs.at(command.front()); };
}

Pool parsed_config(const std::string& text) { return parse_config(text, "the draft", 0, pool_schemas()).pool("p"); }

Pool drafted(const std::string& scheduler, const std::vector<GpuQueue>& queues, const std::string& wanted = "") {
  return parsed_config(draft_pool("p", scheduler, choose_queue(scheduler, queues, wanted)));
}

std::vector<GpuQueue> partitions() {
  return survey_of("slurm").list_queues(answering({{"sinfo", R"(*** Maintenance | on | Friday ***
Welcome!promptherd|cpu*|up|infinite|(null)|64|256000|c1
promptherd|gpu-debug|up|30:00|gpu:a100:4(S:0,1)|64|512000|g1
promptherd|gpu|up|1-12:00:00|gpu:a100:4(S:0,1),shard:16|64|512000|g1
promptherd|gpu|up|1-12:00:00|gpu:v100:2(S:0),gpu:1g.10gb:no_consume:2|8|40960|g2
promptherd|gpu-old|down|infinite|gpu:64|64|1|g3
)"}}),
                                        false);
}

std::vector<GpuQueue> grid_queues() {
  return survey_of("gridengine")
      .list_queues(answering({{"qconf", R"(#name shortcut type relop requestable consumable default urgency
gpu_mem    gm   INT       <=  YES  YES   0     0
gpu_temp   gt   INT       <=  YES  NO    0     0
gpu_type   gty  RESTRING  ==  YES  NO    NONE  0
ngpus      ng   RSMAP     <=  YES  HOST  0     0
)"},
                              {"qstat", R"(Message of the day
<job_info>
  <Queue-List>
    <name>all.q@c1</name>
    <resource name="h_rt" type="qf">infinity</resource>
  </Queue-List>
  <Queue-List>
    <name>accel.q@g1.cluster.example</name>
    <resource name="ngpus" type="hc">3.000000</resource>
    <resource name="gpu_type" type="hf">h100</resource>
    <resource name="h_rt" type="qf">2:00:00:00</resource>
    <job_list state="running">
      <state>dr</state>
    </job_list>
  </Queue-List>
  <Queue-List>
    <name>accel.q@g2.cluster.example</name>
    <state>au</state>
    <resource name="ngpus" type="hc">0</resource>
    <resource name="gpu_type" type="hf">h100</resource>
    <resource name="h_rt" type="qf">01:30:00</resource>
  </Queue-List>
</job_info>
)"}}),
                   false);
}

std::vector<GpuQueue> machines(const std::string& our_domain) {
  return survey_of("htcondor")
      .list_queues(answering({{"condor_config_val", "A banner\n" + our_domain + "\n"},
                              {"condor_status",
                               "promptherd\tg1\t4\tNVIDIA A100 80GB PCIe\tundefined\t32.0\t400000\tlab\n"
                               "promptherd\tg1\t4\tNVIDIA A100 80GB PCIe\tundefined\t32.0\t400000\tlab\n"
                               "promptherd\tg2\t2\tNVIDIA A100 80GB PCIe\tundefined\t32.0\t400000\tlab\n"
                               "promptherd\tg3\t1\tundefined\tTesla V100\t2.0\t15000\tg3\n"}}),
                   false);
}

TEST(Init, lists_the_partitions_that_have_gpus) {
  EXPECT_EQ(describe_queues("slurm", partitions()),
            "PARTITION         NODES  GPUS                             TIME LIMIT\n"
            "gpu-debug         1      4 x a100                         30m\n"
            "gpu               2      2 x 1g.10gb, 4 x a100, 2 x v100  36h\n"
            "gpu-old (closed)  1      64                               none");
}

TEST(Init, takes_an_open_roomy_queue_and_fits_its_smallest_node) {
  const Pool pool = drafted("slurm", partitions());
  EXPECT_EQ(std::tie(pool.queue, pool.gpus, pool.cpus, pool.memory_mib, pool.walltime),
            std::tuple("gpu", 1, 2, 10240, 2h));
  EXPECT_EQ(drafted("slurm", partitions(), "gpu-debug").walltime, 30min);
  // A site that does not schedule memory gives its nodes one megabyte.
  EXPECT_EQ(drafted("slurm", partitions(), "gpu-old").memory_mib, 0);
}

TEST(Init, refuses_a_queue_without_gpus) {
  EXPECT_THAT(error_of([] { drafted("slurm", partitions(), "cpu"); }),
              AllOf(HasSubstr("no queue 'cpu'"), HasSubstr("gpu")));
  EXPECT_THAT(error_of([] { drafted("htcondor", {}); }), HasSubstr("found no GPUs"));
}

TEST(Init, finds_the_gpu_complex_of_grid_engine) {
  EXPECT_EQ(describe_queues("gridengine", grid_queues()),
            "QUEUE    NODES  FREE GPUS  TIME LIMIT  COMPLEX\n"
            "accel.q  2      3 x h100   90m         ngpus");
  const Pool pool = drafted("gridengine", grid_queues());
  EXPECT_EQ(std::tie(pool.queue, pool.grant_variable, pool.cpus, pool.walltime),
            std::tuple("accel.q", "SGE_HGR_ngpus", 0, 90min));
}

TEST(Init, counts_each_htcondor_machine_once_and_notices_a_lack_of_shared_files) {
  EXPECT_EQ(describe_queues("htcondor", machines("LAB")),
            "MACHINES       NODES  GPUS                       SHARED FILES\n"
            "g1 and 1 more  2      6 x NVIDIA A100 80GB PCIe  yes\n"
            "g3             1      1 x Tesla V100             no");
  EXPECT_TRUE(drafted("htcondor", machines("lab")).shared_filesystem);
  const Pool pool = drafted("htcondor", machines("login"));
  EXPECT_EQ(std::tie(pool.queue, pool.shared_filesystem, pool.cpus, pool.memory_mib), std::tuple("", false, 2, 14336));
}

TEST(Init, offers_only_settings_that_work_when_their_comment_sign_is_removed) {
  for (const auto& [scheduler, queues] :
       {std::pair{"slurm", partitions()}, {"gridengine", grid_queues()}, {"htcondor", machines("lab")}}) {
    std::string text;
    for (const std::string& line : split(draft_pool("p", scheduler, choose_queue(scheduler, queues, "")), '\n')) {
      text += (line.starts_with("# ") && (contains(line, " = ") || line[2] == '[') ? line.substr(2) : line) + "\n";
    }
    EXPECT_EQ(parsed_config(text).container.runtime, "apptainer") << text;
    EXPECT_EQ(parsed_config(text).directives.size(), 1) << text;
  }
}

TEST(Sites, every_profile_parses_under_another_name_and_queue) {
  EXPECT_THAT(site_names(), ElementsAre("alibaba", "artemisa", "cern", "gridware", "lrz"));
  for (const std::string& site : site_names()) {
    const SitePool plain = site_pool(site, "p", "");
    EXPECT_EQ(parsed_config(plain.text).scheduler, plain.scheduler);
    EXPECT_FALSE(plain.blanks.empty()) << site;
    const SitePool moved = site_pool(site, "p", "mine");
    EXPECT_EQ(parsed_config(moved.text).queue, "mine");
    for (const SitePool::Blank& blank : moved.blanks) EXPECT_THAT(blank.setting, Not(HasSubstr("queue")));
  }
}

TEST(Sites, are_found_as_people_spell_them) {
  for (const char* spelling : {"alibaba-ehpc", "Alibaba E-HPC", "E-HPC"}) {
    EXPECT_EQ(site_pool(spelling, "p", "").text, site_pool("alibaba", "p", "").text);
  }
  EXPECT_THAT(error_of([] { site_pool("cren", "p", ""); }), AllOf(HasSubstr("'cren'"), HasSubstr("cern")));
}

TEST(PoolFile, knows_a_name_however_toml_spells_it) {
  const TemporaryFolder folder;
  const Home home{folder.path()};
  for (const char* text : {"[pools.\"p\"]\n", "pools.p.scheduler = 'slurm'", "[ pools . p . container ]"}) {
    write_file(home.config_file(), text);
    EXPECT_THAT(error_of([&] { add_pool(home, "p", "[pools.p]\n"); }), HasSubstr("already has a pool 'p'"));
    EXPECT_EQ(read_file(home.config_file()), text);
  }
  write_file(home.config_file(), "# [pools.p]");
  add_pool(home, "p", "[pools.p]\n");
  EXPECT_EQ(read_file(home.config_file()), "# [pools.p]\n\n[pools.p]\n");
}

TEST(PoolFile, stays_as_it_is_when_it_cannot_take_a_pool) {
  const TemporaryFolder folder;
  const Home home{folder.path()};
  for (const auto& [text, message] : {std::pair{"\nqueue = gpu", "line 2"}, {"pools = {a = {}}", "by hand"}}) {
    write_file(home.config_file(), text);
    EXPECT_THAT(error_of([&] { add_pool(home, "p", "[pools.p]\n"); }), HasSubstr(message));
    EXPECT_EQ(read_file(home.config_file()), text);
  }
}

}  // namespace
}  // namespace promptherd::cli
