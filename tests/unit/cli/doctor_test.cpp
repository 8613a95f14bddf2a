#include <algorithm>

#include "cli/doctor/node.hpp"
#include "cli/doctor/stages.hpp"
#include "cli/syntax/command_spec.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::cli {
namespace {

using namespace std::chrono_literals;
using enum Check::Status;

Json pool() { return {{"name", "p"}, {"scheduler", "gridengine"}, {"state", "ok"}}; }

ProbeStatus queued() { return {.pool = pool(), .job = {{"id", "j4"}, {"scheduler_id", "77"}, {"state", "queued"}}}; }

Check on_node(const std::string& name, const std::string& text, const Json& grant = nullptr) {
  const std::vector<Check> checks = judge_node({text, pool(), {{"host", "g1"}, {"gpu", grant}}, "/models/m", 1000});
  return *std::ranges::find(checks, name, &Check::name);
}

TEST(Stages, a_submit_limit_fails_the_submission) {
  ProbeStatus now{.pool = pool()};
  EXPECT_THAT(judge_stages(now), IsEmpty());
  now.pool.update({{"state", "failing"}, {"reason", "Only 5 jobs are allowed per user"}});
  EXPECT_EQ(judge_stages(now).at(0).status, failed);
  EXPECT_THAT(judge_stages(now).at(0).detail, HasSubstr("Only 5 jobs"));
}

TEST(Stages, a_held_job_fails_the_start_before_it_has_left_the_queue) {
  ProbeStatus now = queued();
  EXPECT_EQ(judge_stages(now).size(), 1);
  now.job["reason"] = "it is stuck: held: Failed to open 'log'";
  now.job["code"] = "stuck";
  const Check start = judge_stages(now).at(1);
  EXPECT_EQ(start.status, failed);
  EXPECT_THAT(start.detail, HasSubstr("Failed to open"));
  EXPECT_THAT(start.mend, HasSubstr("[pools.p]"));
}

TEST(Stages, a_worker_that_complained_and_then_called_has_a_route) {
  ProbeStatus now = queued();
  now.log = "waiting for the server: https://a:1: refused; https://b:1: timed out [server_unreachable]\nmore\n";
  EXPECT_THAT(judge_stages(now).at(2).detail, ::testing::EndsWith("https://a:1: refused\nhttps://b:1: timed out"));
  now.worker = {{"host", "g1"}};
  EXPECT_EQ(judge_stages(now).at(2).status, ok);
}

TEST(Stages, a_failed_load_is_the_containers_fault_and_a_lost_worker_is_not) {
  ProbeStatus now = queued();
  now.pool["container"] = {{"runtime", "enroot"}, {"image", "x.sqsh"}};
  now.worker = {{"host", "g1"}};
  now.attempt = {{"outcome", "failed"}, {"error", "no such image"}};
  EXPECT_EQ(judge_stages(now).back().name, "container");
  EXPECT_THAT(judge_stages(now).back().mend, HasSubstr("[pools.p.container]"));
  now.attempt["outcome"] = "lost";
  EXPECT_EQ(judge_stages(now).back().name, "host");
  EXPECT_EQ(judge_stages(now).back().status, failed);
}

TEST(Stages, a_timeout_blames_the_route_once_the_worker_has_started) {
  ProbeStatus now = queued();
  now.waiting = "job j4 is queued: Priority";
  EXPECT_THAT(judge_timeout("start", now, 90s).detail, AllOf(HasSubstr("1m 30s"), HasSubstr("Priority")));
  now.log = "promptherd-worker 1.0 runs job j4 on g1 [started]\n";
  EXPECT_EQ(judge_timeout("start", now, 90s).name, "route");
}

TEST(Node, several_gpus_without_a_grant_are_a_warning) {
  const std::string text =
      "device cuda\ngpu NVIDIA A100, 81920 MiB, 550.54.15\ngpu NVIDIA A100, 81920 MiB, 550.54.15\n";
  EXPECT_EQ(on_node("gpus", text).status, warning);
  EXPECT_THAT(on_node("gpus", text).mend, HasSubstr("RSMAP"));
  EXPECT_EQ(on_node("gpus", text, "1").status, ok);
  EXPECT_EQ(on_node("gpus", text, "1").detail, "2 x NVIDIA A100, 81920 MiB; driver 550.54.15; the job has GPU 1");
}

TEST(Node, a_kernel_proves_a_gpu_that_no_tool_lists) {
  EXPECT_EQ(on_node("gpus", "device cuda\nkernel_code 0\nkernel {}\n").status, ok);
  const Check broken = on_node("gpus", "device cuda\ngpu_error Driver/library version mismatch\n");
  EXPECT_EQ(broken.status, failed);
  EXPECT_THAT(broken.detail, HasSubstr("mismatch"));
}

TEST(Node, an_engine_that_does_not_start_shows_its_output) {
  const Check kernel = on_node("kernel", "kernel_code 127\nkernel libtorch.so: cannot open\n");
  EXPECT_EQ(kernel.status, failed);
  EXPECT_THAT(kernel.detail, AllOf(HasSubstr("127"), HasSubstr("libtorch.so")));
}

TEST(Node, little_space_and_another_user_are_warnings) {
  EXPECT_EQ(on_node("space", "free_kib 2000 /tmp\nwritable yes\n").status, warning);
  EXPECT_EQ(on_node("space", "free_kib 2000000 /tmp\nwritable yes\n").status, ok);
  EXPECT_EQ(on_node("user", "uid 65534\nuser nobody\n").status, warning);
  EXPECT_EQ(on_node("user", "uid 1000\n").status, ok);
}

TEST(Node, an_empty_report_passes_nothing_that_it_did_not_show) {
  for (const char* name : {"space", "model", "kernel"}) {
    EXPECT_EQ(on_node(name, "").status, failed) << name;
    EXPECT_THAT(on_node(name, "").mend, Not(IsEmpty()));
  }
}

TEST(Timeout, is_read_with_or_without_units) {
  const auto read = [](const std::string& text) {
    return Arguments{.options = {{"timeout", {text}}}}.duration("timeout");
  };
  EXPECT_EQ(read("90"), 90s);
  EXPECT_EQ(read("1h30m"), 90min);
  EXPECT_EQ(read("1.5h"), 90min);
  for (const char* bad : {"0", "-5", "soon", "1h30", "99999999999999999999s"}) {
    EXPECT_THAT(error_of([&] { read(bad); }), HasSubstr("--timeout must be a time")) << bad;
  }
}

}  // namespace
}  // namespace promptherd::cli
