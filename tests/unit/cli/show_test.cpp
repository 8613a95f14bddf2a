#include "cli/campaigns/campaign.hpp"
#include "cli/campaigns/failures.hpp"
#include "cli/show/output.hpp"
#include "cli/show/progress.hpp"
#include "cli/show/table.hpp"
#include "tests/unit/support.hpp"

namespace promptherd::cli {
namespace {

using namespace std::chrono_literals;

Campaign campaign_with(const Json& changes) {
  Json reply = Json::parse(R"({"id": "c3", "name": "questions", "state": "active", "rate": null, "waiting": null,
      "counts": {"total": 200, "pending": 84, "running": 16, "done": 99, "failed": 1, "cancelled": 0}})");
  reply.update(changes);
  return Campaign(reply);
}

TEST(Output, control_characters_are_spelled_out_and_other_text_is_kept) {
  EXPECT_EQ(harmless("a\x1b[2J\rb\x7f"), R"(a\x1b[2J\x0db\x7f)");
  EXPECT_EQ(harmless("\xc2\x9b \xff \xe6\x97"), R"(\xc2\x9b \xff \xe6\x97)");
  EXPECT_EQ(harmless("é 日本 🙂\tx\r\ny"), "é 日本 🙂\tx\ny");
  EXPECT_EQ(one_line(" a\n\n b\tc "), "a b c");
}

TEST(Table, columns_line_up_and_a_cell_cannot_break_the_row) {
  EXPECT_EQ(format_table({{"ID", "NAME", "NOTE"}, {"c10", "a\nb", ""}, {"c9", "é", "\x07"}}),
            "ID   NAME  NOTE\nc10  a b\nc9   é     \\x07");
}

TEST(Progress, the_bar_has_counts_rate_and_time_left) {
  EXPECT_EQ(progress_bar(campaign_with({{"rate", 1.9}, {"seconds_left", 72}}).progress(), 65),
            "[##########..........] 99/200 done, 1 failed, 1.9/s, 1m 12s left");
}

TEST(Progress, slow_rates_take_a_longer_unit) {
  EXPECT_EQ(campaign_with({{"rate", 0.05}}).pace(), "3.0/min");
  EXPECT_EQ(campaign_with({{"rate", 0.005}}).pace(), "18/h");
}

TEST(Progress, the_bar_says_why_nothing_moves_in_one_line) {
  const Campaign blocked = campaign_with({{"state", "blocked"}, {"waiting", "no engine\nlog tail"}});
  EXPECT_THAT(progress_bar(blocked.progress(), 80), AllOf(HasSubstr("blocked: no engine"), Not(HasSubstr("log tail"))));
}

TEST(Progress, plain_lines_come_only_with_news) {
  LinePacer pacer;
  EXPECT_TRUE(pacer.is_due({0, "0/9", "1 failure, next try in 9s"}, 0s));
  EXPECT_FALSE(pacer.is_due({0, "0/9", "2 failures, next try in 8s"}, 1h));
  EXPECT_TRUE(pacer.is_due({0, "0/9", "loading"}, 1h));
  EXPECT_FALSE(pacer.is_due({0.1, "1/9"}, 1h + 1s));
  EXPECT_TRUE(pacer.is_due({0.2, "2/9"}, 1h + 5s));
}

TEST(Progress, an_hour_of_steady_work_takes_a_screen_of_plain_lines) {
  LinePacer pacer;
  int lines = 0;
  for (int second = 0; second < 3600; ++second) {
    if (pacer.is_due({second / 3600.0, "figures"}, std::chrono::seconds(second))) ++lines;
  }
  EXPECT_GE(lines, 12);
  EXPECT_LE(lines, 40);
}

TEST(Failures, errors_that_differ_in_numbers_are_grouped_and_the_commonest_is_first) {
  const Json failed = Json::parse(R"([{"index": 1, "error": "crashed\nlog"}, {"index": 4, "error": "has 9000 tokens"},
                                      {"index": 7, "error": "has 12345 tokens"}])");
  EXPECT_EQ(summarise_failures(failed, 10),
            "  2 prompts (indices 4, 7):\n    has 9000 tokens\n"
            "  1 prompt (index 1):\n    crashed\n    log\n"
            "  and 7 more.");
}

}  // namespace
}  // namespace promptherd::cli
