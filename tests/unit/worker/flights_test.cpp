#include "worker/agent/flights.hpp"

#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;

Flight flight(const std::string& id, Duration started, bool alone = false) {
  const auto lease = std::make_shared<const wire::Lease>(wire::Lease{.prompt_timeout_ms = 60'000});
  return {.id = id, .task = {lease, {.alone = alone}}, .started = started};
}

TEST(Flights, only_a_prompt_that_was_alone_is_charged_for_a_death) {
  EXPECT_EQ(blame_among(1), wire::Outcome::failed);
  EXPECT_EQ(blame_among(2), wire::Outcome::suspected);
}

TEST(Flights, an_id_is_answered_once) {
  Flights flights;
  flights.add(flight("a", 0s, true));
  EXPECT_TRUE(flights.occupancy().exclusive);
  EXPECT_FALSE(flights.take("b", 1s));
  EXPECT_TRUE(flights.take("a", 1s));
  EXPECT_FALSE(flights.take("a", 1s));
  EXPECT_FALSE(flights.occupancy().exclusive);
}

// The prompts a, b and c are sent at 0 s, with a prompt_timeout of 60 s.
class Timeout : public ::testing::Test {
 protected:
  using Ids = std::set<std::string>;

  Timeout() {
    for (const char* id : {"a", "b", "c"}) flights.add(flight(id, 0s));
  }

  // The first prompt to time out, and when, as in "a 60".
  std::string first() const {
    std::chrono::seconds now{};
    while (flights.overdue(now) == nullptr && now < 1h) ++now;
    return now < 1h ? flights.overdue(now)->id + " " + std::to_string(now.count()) : "none";
  }

  Flights flights;
};

TEST_F(Timeout, without_progress_lines_a_reply_counts_for_the_prompts_that_were_sent_later) {
  EXPECT_EQ(first(), "a 60");
  flights.take("a", 50s);
  EXPECT_EQ(first(), "b 110");
  flights.take("c", 100s);
  EXPECT_EQ(first(), "b 110");
}

TEST_F(Timeout, a_prompt_is_not_timed_from_before_it_was_sent) {
  flights.take_all();
  flights.add(flight("d", 30s));
  EXPECT_EQ(first(), "d 90");
}

TEST_F(Timeout, a_waiting_prompt_shares_the_progress_of_any_other_until_its_turn) {
  flights.note_progress({{"c"}, Ids{"a", "b"}}, 50s);
  EXPECT_EQ(first(), "a 110");
  flights.take("c", 100s);
  EXPECT_EQ(first(), "a 160");
  flights.note_progress({{"b"}, Ids{}}, 150s);
  EXPECT_EQ(first(), "a 160");
}

TEST_F(Timeout, a_prompt_that_is_in_neither_list_is_hung) {
  flights.note_progress({{"a"}, Ids{"c"}}, 50s);
  flights.take("a", 55s);
  EXPECT_EQ(first(), "b 60");
}

TEST_F(Timeout, waiting_is_no_progress_and_neither_is_an_unknown_id) {
  flights.note_progress({{"gone"}, Ids{"a", "b", "c"}}, 50s);
  flights.take("gone", 55s);
  EXPECT_EQ(first(), "a 60");
}

TEST_F(Timeout, without_a_waiting_list_later_prompts_wait_until_they_have_begun) {
  flights.note_progress({{"a"}}, 50s);
  EXPECT_EQ(first(), "a 110");
  flights.note_progress({{"a", "b"}}, 100s);
  flights.note_progress({{"a"}}, 150s);
  EXPECT_EQ(first(), "b 160");
}

TEST(Flights, a_garbled_reply_stands_unless_a_proper_one_follows_at_once) {
  Flights flights;
  flights.add(flight("a", 0s));
  flights.add(flight("b", 0s));
  flights.mark_garbled("a", "not JSON", 5s);
  flights.mark_garbled("b", "not JSON", 5s);
  EXPECT_THAT(flights.take_garbled(5s), IsEmpty());
  EXPECT_TRUE(flights.take("b", 5s));
  const auto failed = flights.take_garbled(5s + garbled_grace);
  ASSERT_EQ(failed.size(), 1);
  EXPECT_EQ(failed[0].garbled_problem, "not JSON");
  EXPECT_EQ(flights.occupancy().prompts, 0);
}

}  // namespace
}  // namespace promptherd::worker
