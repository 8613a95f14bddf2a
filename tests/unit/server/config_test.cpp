#include "server/config/config.hpp"

#include "server/schedulers/scheduler.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

Config parse(std::string_view toml, int gpus = 0) { return parse_config(toml, "a.toml", gpus, pool_schemas()); }

TEST(Config, ReadsAPool) {
  const Pool pool = parse(R"toml(
    [pools.gpu]
    scheduler = "slurm"
    memory = "1.5G"
    walltime = "1h30m"
    max_jobs = 16
    setup = ["module load cuda"])toml")
                        .pool("gpu");
  EXPECT_EQ(pool.memory_mib, 1536);
  EXPECT_EQ(pool.walltime, 90min);
  EXPECT_EQ(pool.max_jobs, 16);
  EXPECT_THAT(pool.setup, ElementsAre("module load cuda"));
}

TEST(Config, AWallTimeMayBeARange) {
  const auto times = [](const std::string& value) {
    const Pool pool = parse("[pools.a]\nscheduler = 'gridengine'\nwalltime = " + value).pool("a");
    return std::vector{pool.walltime, pool.min_walltime, pool.max_walltime};
  };
  EXPECT_THAT(times("['20m', '4h']"), ElementsAre(4h, 20min, 4h));
  EXPECT_THAT(times("['60m', '1h']"), ElementsAre(1h, 0s, 0s));
  EXPECT_THAT(times("'1h'"), ElementsAre(1h, 0s, 0s));
}

TEST(Config, LocalIsTheDefaultOnlyWithoutAClusterPool) {
  EXPECT_EQ(parse("").choose_default_pool(), "local");
  EXPECT_EQ(parse("pools.a.scheduler = 'slurm'").choose_default_pool(), "a");
  const std::string two = "pools.a.scheduler = 'slurm'\npools.b.scheduler = 'slurm'\n";
  EXPECT_THAT(error_of([&] { parse(two).choose_default_pool(); }), HasSubstr("Choose one with 'pool'"));
  EXPECT_EQ(parse(two + "server.default_pool = 'b'").choose_default_pool(), "b");
}

TEST(Config, TheLocalPoolHasAJobForEachGpu) {
  EXPECT_EQ(parse("", 4).pool("local").max_jobs, 4);
  EXPECT_EQ(parse("", 4).pool("local").gpus, 1);
  EXPECT_EQ(parse("").pool("local").max_jobs, 1);
  EXPECT_EQ(parse("").pool("local").gpus, 0);
}

TEST(Config, EachSchedulerKnowsTheDirectiveThatSetsItsTimeLimit) {
  const auto pool_with = [](const std::string& scheduler, const std::string& directive) {
    return parse(fmt::format("[pools.a]\nscheduler = '{}'\ndirectives = ['{}']", scheduler, directive)).pool("a");
  };
  for (const auto& [scheduler, directive] :
       {std::pair{"slurm", "--time=5"}, {"gridengine", "-l h_rt=300"}, {"htcondor", "periodic_remove = False"}}) {
    EXPECT_TRUE(pool_with(scheduler, directive).directives_set_time_limit) << scheduler;
  }
  for (const PoolSchema& schema : pool_schemas()) {
    EXPECT_FALSE(pool_with(schema.scheduler, schema.example_directive).directives_set_time_limit) << schema.scheduler;
  }
}

TEST(Config, BadSettingsAreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"max_job = 1", "Did you mean 'max_jobs'?"},
      {"gpus = -1", "'gpus' in [pools.a] must be a whole number from 0"},
      {"device = 'gpu'", "'device' in [pools.a] cannot be 'gpu'"},
      {"memory = 'lots'", "'memory' in [pools.a]"},
      {"walltime = 60", "needs a unit"},
      {"walltime = [10, '1h']", "needs a unit"},
      {"walltime = ['1h']", "the shortest and then the longest"},
      {"walltime = ['2h', '1h']", "the shortest and then the longest"},
      {"walltime = ['1h', '2h']\ndirectives = ['--time=5']", "would override the range"},
      {"walltime = ['1m', '2h']\nearly_signal = '90s'", "must be shorter than the walltime"},
      {"[*x]", "is not valid TOML"},
      {"é = 1", "is not valid TOML"},
      {R"(queue = "a\nb")", "line break"},
      {"directives = ['account=lab']", "as an option"},
      {"directives = ['--job-name=x']", "must decide itself"},
      {"gpu_resource = 'gpu'", "means nothing to the slurm scheduler"},
      {"directives = ['--container-image=a']", "container table"},
      {"cpus = = 1", "line 3"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(error_of([&] { parse("[pools.a]\nscheduler = 'slurm'\n" + line); }),
                AllOf(HasSubstr("a.toml"), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace promptherd
