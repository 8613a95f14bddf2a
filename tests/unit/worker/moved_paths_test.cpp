#include "worker/runners/process/moved_paths.hpp"

#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "common/system/process.hpp"

namespace promptherd::worker {
namespace {

MovedPaths travelled() {
  return {{{"/home/a", "work"}, {"/home/a/model/", "models/0"}, {"/it's here", "."}}, "/job $1"};
}

// The words that a shell makes of the rewritten text.
std::string words_of(const std::string& text) {
  const std::string command = "X=x; printf '[%s]' " + travelled().command(text);
  return run_command({.arguments = {"/bin/sh", "-c", command}}, std::chrono::seconds(30)).output;
}

TEST(MovedPaths, longest_whole_prefix_wins) {
  const MovedPaths moved = travelled();
  EXPECT_EQ(moved.path("/home/a"), "/job $1/work");
  EXPECT_EQ(moved.path("/home/a/run.py"), "/job $1/work/run.py");
  EXPECT_EQ(moved.path("/home/a/model/vae"), "/job $1/models/0/vae");
  EXPECT_EQ(moved.path("/home/a/model2"), "/job $1/work/model2");
  EXPECT_EQ(moved.path("/home/ab"), "/home/ab");
}

TEST(MovedPaths, command_keeps_its_words) {
  EXPECT_EQ(words_of("/home/a/run.py '--config='/home/a/c.json"),
            "[/job $1/work/run.py][--config=/job $1/work/c.json]");
  EXPECT_EQ(words_of(shell_quote("/it's here/a b") + " " + shell_quote("/it's here")), "[/job $1/a b][/job $1]");
  EXPECT_EQ(words_of(R"("/home/a/$X" P=/home/a:/home/a/model)"), "[/job $1/work/x][P=/job $1/work:/job $1/models/0]");
  EXPECT_EQ(words_of("/home/ab /mnt/home/a '/home/a b'"), "[/home/ab][/mnt/home/a][/home/a b]");
}

TEST(MovedPaths, only_the_paths_of_a_config_move) {
  const wire::EngineSpec spec = travelled().spec(
      {.folder = "/home/a",
       .config = Json::parse(R"({"model": "/home/a/model", "model_name": "/home/a/model", "inputs": ["/home/a/x"],
                                 "params": {"lora": "/home/a/l", "vae": null, "system": "/home/a"}})"),
       .paths = {"/home/a/l", "/data"}});
  EXPECT_EQ(spec.folder, "/job $1/work");
  EXPECT_EQ(spec.paths, (std::vector<std::string>{"/job $1/work/l", "/data"}));
  EXPECT_EQ(spec.config, Json::parse(R"({"model": "/job $1/models/0", "model_name": "/home/a/model",
      "inputs": ["/job $1/work/x"], "params": {"lora": "/job $1/work/l", "vae": null, "system": "/home/a"}})"));
}

}  // namespace
}  // namespace promptherd::worker
