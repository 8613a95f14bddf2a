#include "worker/gpu/grant.hpp"

#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

TEST(Grant, each_engine_sees_one_gpu_under_the_name_that_the_scheduler_gave) {
  const auto shares = divide_grant({.gpus = 2, .cpus = 9}, {{grant_variable, "GPU-5c89, MIG-7f2a"}});
  ASSERT_EQ(shares.size(), 2);
  EXPECT_EQ(shares[0].visible, "GPU-5c89");
  EXPECT_EQ(shares[1].visible, "MIG-7f2a");
  EXPECT_EQ(shares[1].gpu, "MIG-7f2a");
  EXPECT_EQ(shares[1].device, "cuda");
  EXPECT_EQ(shares[1].threads, 4);
}

TEST(Grant, uses_no_more_gpus_than_the_pool_asked_for_and_none_twice) {
  const auto shares = divide_grant({.gpus = 2}, {{grant_variable, "3,3,1,0"}});
  ASSERT_EQ(shares.size(), 2);
  EXPECT_EQ(shares[0].gpu, "3");
  EXPECT_EQ(shares[1].gpu, "1");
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

}  // namespace
}  // namespace promptherd::worker
