#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/programs.hpp"
#include "tests/unit/support.hpp"
#include "worker/containers/runtimes.hpp"

namespace promptherd::worker {
namespace {

constexpr const char* two_gpus = "0, GPU-aaaa0000-1\n1, GPU-bbbb0000-2\n";

std::string names_of(const GpuChoice& gpu) { return fmt::format("{} {} {}", gpu.in_job, gpu.on_node, gpu.inside); }

std::string words_for(const std::string& runtime, bool uses_gpu) {
  ContainerSpec spec{.pool = {.runtime = runtime, .image = "image"}, .name = "name", .uses_gpu = uses_gpu};
  if (uses_gpu) spec.gpu = {.in_job = "1", .on_node = "5", .inside = "0"};
  return fmt::format("{}", fmt::join(commands_for(spec).run, " "));
}

TEST(GpuChoice, uuid_replaces_a_number_or_a_prefix) {
  EXPECT_EQ(names_of(choose_gpus({"1"}, 1, two_gpus, {})), "GPU-bbbb0000-2 GPU-bbbb0000-2 GPU-bbbb0000-2");
  EXPECT_EQ(choose_gpus({"GPU-aaaa0000"}, 1, two_gpus, {}).on_node, "GPU-aaaa0000-1");
  EXPECT_EQ(names_of(choose_gpus({"MIG-c"}, 1, two_gpus, {})), "MIG-c MIG-c MIG-c");
}

TEST(GpuChoice, without_a_uuid_each_side_gets_its_own_number) {
  EXPECT_EQ(names_of(choose_gpus({"1"}, 2, "", {{"CUDA_VISIBLE_DEVICES", "0,1"}, {"SLURM_JOB_GPUS", "4,5"}})), "1 5 0");
  EXPECT_EQ(names_of(choose_gpus({"3"}, 1, "", {{"CUDA_VISIBLE_DEVICES", "3"}})), "3 3 0");
}

TEST(GpuChoice, several_gpus_are_listed_in_the_form_of_each_runtime) {
  const GpuChoice gpus =
      choose_gpus({"2", "3"}, 4, "", {{"CUDA_VISIBLE_DEVICES", "0,1,2,3"}, {"SLURM_JOB_GPUS", "4,5,6,7"}});
  EXPECT_EQ(names_of(gpus), "2,3 6,7 0,1");
  const auto words = [&](const std::string& runtime) {
    return fmt::format("{}", fmt::join(commands_for({.pool = {.runtime = runtime}, .gpu = gpus}).run, " "));
  };
  EXPECT_THAT(words("docker"), HasSubstr(R"( --gpus "device=6,7" )"));
  EXPECT_THAT(words("podman"), HasSubstr(" --device nvidia.com/gpu=6 --device nvidia.com/gpu=7 "));
}

TEST(GpuChoice, no_grant_never_means_all) {
  EXPECT_EQ(choose_gpus({}, 2, two_gpus, {}).on_node, "GPU-aaaa0000-1");
  EXPECT_EQ(choose_gpus({}, 1, two_gpus, {{"NVIDIA_VISIBLE_DEVICES", "1"}}).on_node, "GPU-bbbb0000-2");
  EXPECT_THROW(choose_gpus({}, 1, two_gpus, {{"NVIDIA_VISIBLE_DEVICES", "all"}}), Error);
  EXPECT_THROW(choose_gpus({}, 1, "", {}), Error);
}

TEST(RuntimeCommands, names_the_gpu_only_for_an_engine_that_uses_it) {
  const std::map<std::string, std::string> flags = {
      {"apptainer", " --nv "}, {"docker", " --gpus device=5 "}, {"podman", " --device nvidia.com/gpu=5 "}};
  for (const auto& [runtime, flag] : flags) {
    EXPECT_TRUE(contains(words_for(runtime, true), flag)) << runtime;
    EXPECT_FALSE(contains(words_for(runtime, false), split(flag, ' ')[0])) << runtime;
  }
  EXPECT_TRUE(contains(words_for("docker", false), "NVIDIA_VISIBLE_DEVICES=void"));
}

TEST(Ldd, lists_the_libraries_that_have_a_file_and_tells_the_loader) {
  std::vector<std::string> found;
  for (const SharedLibrary& library :
       parse_ldd("\tlinux-vdso.so.1 (0x7f1)\n\tlibm.so.6 => /my libs/libm.so.6 (0x7f2)\n"
                 "\tlibz.so.1 => not found\n\t/lib/ld.so (0x7f3)\n"
                 "\t/env/ld.so => /lib/ld.so (0x7f4)\n/bin/x: version `A' not found\n")) {
    found.push_back(fmt::format("{}|{}|{}", library.name, library.file.string(), library.is_loader()));
  }
  EXPECT_THAT(found, ElementsAre("libm.so.6|/my libs/libm.so.6|false", "/lib/ld.so|/lib/ld.so|true",
                                 "/env/ld.so|/lib/ld.so|true"));
}

TEST(MountPlan, leaves_out_what_is_already_visible) {
  const TemporaryFolder top;
  for (const char* name : {"work/data", "input/out"}) make_folders(top.path() / name);
  MountPlan plan;
  plan.show(top.path() / "work/", false);
  plan.show(top.path() / "work/data", true);
  plan.show(top.path() / "input", true);
  plan.show(top.path() / "input/out", false);
  const auto same = [&](const char* name, bool read_only) {
    return Mount{top.path() / name, top.path() / name, read_only};
  };
  EXPECT_EQ(plan.mounts(), (std::vector{same("input", true), same("input/out", false), same("work", false)}));
  EXPECT_THROW(plan.show(top.path() / "work/nope", true), Error);
  EXPECT_THROW(plan.show("/", false), Error);
}

TEST(MountPlan, shows_where_links_lead_as_the_container_will_read_them) {
  const TemporaryFolder top;
  for (const char* name : {"cache/snapshot", "cache/blobs", "project"}) make_folders(top.path() / name);
  write_file(top.path() / "cache/blobs/1", "");
  fs::create_symlink("../blobs/1", top.path() / "cache/snapshot/weights");
  fs::create_symlink("/bin/sh", top.path() / "cache/snapshot/shell");
  fs::create_symlink("nowhere", top.path() / "cache/snapshot/broken");
  fs::create_symlink("../cache/snapshot", top.path() / "project/model");
  const auto targets_for = [&](const char* name) {
    MountPlan plan;
    plan.show(top.path() / name, true);
    plan.follow_links_below(top.path() / name);
    std::vector<std::string> targets;
    for (const Mount& mount : plan.mounts()) targets.push_back(mount.target.lexically_relative(top.path()));
    return targets;
  };
  EXPECT_EQ(targets_for("cache/snapshot"), (std::vector<std::string>{"cache/blobs", "cache/snapshot"}));
  EXPECT_EQ(targets_for("project/model"), (std::vector<std::string>{"project/blobs/1", "project/model"}));
}

}  // namespace
}  // namespace promptherd::worker
