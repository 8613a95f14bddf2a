#include "common/system/process.hpp"

#include <random>

#include "common/base/text.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

CommandResult shell(const std::string& script, Duration timeout = 60s) {
  return run_command({.arguments = {"sh", "-c", script}}, timeout);
}

TEST(Process, keeps_the_two_streams_apart_and_reports_the_code) {
  const CommandResult result = shell("echo out; echo err >&2; exit 3");
  EXPECT_EQ(result.output, "out\n");
  EXPECT_EQ(result.error, "err\n");
  EXPECT_EQ(result.status.value_or(ExitStatus{}).describe(), "exited with code 3");
}

TEST(Process, a_command_past_its_deadline_has_no_status) { EXPECT_FALSE(shell("sleep 600", 50ms).status); }

TEST(Process, a_grandchild_that_holds_the_pipes_does_not_hide_the_result) {
  const CommandResult result = shell("sleep 600 & echo 42");
  EXPECT_TRUE(result.success());
  EXPECT_EQ(result.output, "42\n");
}

TEST(Process, a_missing_program_or_folder_is_named) {
  EXPECT_THAT(error_of([] { run_command({.arguments = {"no-such-program"}}, 1s); }), HasSubstr("'no-such-program'"));
  EXPECT_THAT(error_of([] { run_command({.arguments = {"true"}, .folder = "/no/such"}, 1s); }), HasSubstr("/no/such"));
}

TEST(Process, quoted_words_reach_a_real_shell_unchanged) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  constexpr std::string_view letters = "a '\"\\$`!#*?;&|<>(){}~\n=\xCE\xB1";
  std::string script = "printf '%s\\0'";
  std::vector<std::string> words(200);
  for (std::string& word : words) {
    for (auto n = 1 + random() % 8; n > 0; --n) word += letters[random() % letters.size()];
    script += " " + shell_quote(word);
  }
  EXPECT_EQ(split(shell(script).output, '\0'), words);
}

}  // namespace
}  // namespace promptherd
