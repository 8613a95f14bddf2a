#include "worker/gpu/grant.hpp"

#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

TEST(Grant, each_engine_sees_one_gpu_under_the_name_that_the_scheduler_gave) {
  const auto shares = divide_grant({.gpus = 2, .cpus = 9}, {{grant_variable, "GPU-5c89, MIG-7f2a"}});
  ASSERT_EQ(shares.size(), 2);
  EXPECT_EQ(shares[0].visible, "GPU-5c89");
  EXPECT_EQ(shares[1].visible, "MIG-7f2a");
  EXPECT_EQ(shares[1].gpu_list(), "MIG-7f2a");
  EXPECT_EQ(shares[1].device, "cuda");
  EXPECT_EQ(shares[1].threads, 4);
}

TEST(Grant, uses_no_more_gpus_than_the_pool_asked_for_and_none_twice) {
  const auto shares = divide_grant({.gpus = 2}, {{grant_variable, "3,3,1,0"}});
  ASSERT_EQ(shares.size(), 2);
  EXPECT_THAT(shares[0].gpus, ElementsAre("3"));
  EXPECT_THAT(shares[1].gpus, ElementsAre("1"));
  EXPECT_EQ(shares[0].threads, std::nullopt);
}

TEST(Grant, a_cpu_job_is_kept_off_the_gpus_of_its_node) {
  const auto shares = divide_grant({.gpus = 0, .cpus = 4}, {});
  ASSERT_EQ(shares.size(), 1);
  EXPECT_EQ(shares[0].device, "cpu");
  EXPECT_EQ(shares[0].visible, "");
  EXPECT_EQ(shares[0].threads, 4);
}

TEST(Grant, a_grant_that_directives_asked_for_is_left_as_it_is) {
  const auto shares = divide_grant({.device = "cuda", .gpus = 0}, {{grant_variable, "2,3"}});
  ASSERT_EQ(shares.size(), 1);
  EXPECT_EQ(shares[0].device, "cuda");
  EXPECT_EQ(shares[0].visible, std::nullopt);
}

TEST(Grant, a_site_that_names_no_gpus_gets_one_engine_and_still_no_cpu_fall_back) {
  const auto shares = divide_grant({.gpus = 2}, {});
  ASSERT_EQ(shares.size(), 1);
  EXPECT_EQ(shares[0].device, "cuda");
  EXPECT_EQ(shares[0].visible, std::nullopt);
}

TEST(Grant, an_empty_grant_is_refused_unless_the_pool_computes_on_the_cpu) {
  for (const char* grant : {"", "-1", "NoDevFiles"}) {
    const Environment environment = {{grant_variable, grant}};
    EXPECT_THAT(error_of([&] { divide_grant({.gpus = 1}, environment); }), HasSubstr("granted no GPU"));
    EXPECT_EQ(divide_grant({.device = "cpu", .gpus = 1}, environment).size(), 1);
  }
}

std::vector<std::string> granted(const Environment& environment, const std::vector<std::string>& ids = {}) {
  std::vector<std::string> gpus;
  for (const Share& share : divide_grant({.gpus = 4, .grant_variable = "SGE_HGR_gpu", .gpu_ids = ids}, environment)) {
    gpus.push_back(share.visible.value_or("as it is"));
  }
  return gpus;
}

TEST(Grant, ThreadsFollowThePoolsCpusOrElseTheSchedulers) {
  const Environment job = {{"CUDA_VISIBLE_DEVICES", "0,1"}, {"SLURM_CPUS_ON_NODE", "6"}};
  EXPECT_EQ(divide_grant({.gpus = 2, .cpus = 8}, job).at(0).threads, 4);
  EXPECT_EQ(divide_grant({.gpus = 2}, job).at(1).threads, 3);
  EXPECT_EQ(divide_grant({}, {{"NSLOTS", "5"}}).at(0).threads, 5);
  EXPECT_EQ(divide_grant({}, {}).at(0).threads, std::nullopt);
}

TEST(GridEngineGrant, IdsBecomeCudaDevices) {
  EXPECT_THAT(granted({{"SGE_HGR_gpu", "0 2 2 3"}}), ElementsAre("0", "2", "3"));
  EXPECT_THAT(granted({{"SGE_HGR_gpu", "GPU-5ebe9f43"}}), ElementsAre("GPU-5ebe9f43"));
  EXPECT_THAT(granted({{"SGE_HGR_gpu", "GPU2 GPU1"}}, {"GPU1", "GPU2"}), ElementsAre("1", "0"));
}

TEST(GridEngineGrant, APrologsGrantStandsAndAnAmountIsNone) {
  EXPECT_THAT(granted({{"SGE_HGR_gpu", "3"}, {"CUDA_VISIBLE_DEVICES", "0"}}), ElementsAre("0"));
  EXPECT_THAT(granted({{"SGE_HGR_gpu", "1.000000"}}), ElementsAre("as it is"));
}

TEST(Grant, only_a_cuda_job_whose_gpus_nothing_names_has_to_find_its_own) {
  const wire::Ticket ticket{.gpus = 1, .grant_variable = "SGE_HGR_gpu"};
  EXPECT_TRUE(lacks_grant(ticket, {}));
  EXPECT_TRUE(lacks_grant(ticket, {{"SGE_HGR_gpu", "1.000000"}, {"NVIDIA_VISIBLE_DEVICES", "all"}}));
  for (const char* name : {"SGE_HGR_gpu", "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES"})
    EXPECT_FALSE(lacks_grant(ticket, {{name, "2"}})) << name;
  EXPECT_FALSE(lacks_grant({.device = "cpu", .gpus = 1}, {}));
  EXPECT_FALSE(lacks_grant({.device = "cuda", .gpus = 0}, {}));
}

TEST(GridEngineGrant, ANameIsNotGuessedAt) {
  EXPECT_THAT(error_of([] { granted({{"SGE_HGR_gpu", "GPU1"}}); }), HasSubstr("gpu_ids"));
}

}  // namespace
}  // namespace promptherd::worker
