#include "worker/runners/in_flight.hpp"

#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

using namespace std::chrono_literals;

SentRequest request(const std::string& id, Duration started, bool alone = false) {
  const auto lease = std::make_shared<const wire::Lease>(wire::Lease{.prompt_timeout_ms = 60'000});
  return {.id = id, .attempt = {lease, {.alone = alone}}, .started = started};
}

TEST(InFlight, only_a_prompt_that_was_alone_is_charged_for_a_death) {
  EXPECT_EQ(blame_among(1), wire::Outcome::failed);
  EXPECT_EQ(blame_among(2), wire::Outcome::suspected);
}

TEST(InFlight, an_id_is_answered_once) {
  InFlight in_flight;
  in_flight.add(request("a", 0s, true));
  EXPECT_TRUE(in_flight.occupancy().exclusive);
  EXPECT_FALSE(in_flight.take("b", 1s));
  EXPECT_TRUE(in_flight.take("a", 1s));
  EXPECT_FALSE(in_flight.take("a", 1s));
  EXPECT_FALSE(in_flight.occupancy().exclusive);
}

// The prompts a, b and c are sent at 0 s, with a prompt_timeout of 60 s.
class Timeout : public ::testing::Test {
 protected:
  using Ids = std::set<std::string>;

  Timeout() {
    for (const char* id : {"a", "b", "c"}) in_flight.add(request(id, 0s));
  }

  // The first prompt to time out, and when, as in "a 60".
  std::string first() const {
    std::chrono::seconds now{};
    while (in_flight.overdue(now) == nullptr && now < 1h) ++now;
    return now < 1h ? in_flight.overdue(now)->id + " " + std::to_string(now.count()) : "none";
  }

  InFlight in_flight;
};

TEST_F(Timeout, without_progress_lines_a_reply_counts_for_the_prompts_that_were_sent_later) {
  EXPECT_EQ(first(), "a 60");
  in_flight.take("a", 50s);
  EXPECT_EQ(first(), "b 110");
  in_flight.take("c", 100s);
  EXPECT_EQ(first(), "b 110");
}

TEST_F(Timeout, a_prompt_is_not_timed_from_before_it_was_sent) {
  in_flight.take_all();
  in_flight.add(request("d", 30s));
  EXPECT_EQ(first(), "d 90");
}

TEST_F(Timeout, a_waiting_prompt_shares_the_progress_of_any_other_until_its_turn) {
  in_flight.note_progress({{"c"}, Ids{"a", "b"}}, 50s);
  EXPECT_EQ(first(), "a 110");
  in_flight.take("c", 100s);
  EXPECT_EQ(first(), "a 160");
  in_flight.note_progress({{"b"}, Ids{}}, 150s);
  EXPECT_EQ(first(), "a 160");
}

TEST_F(Timeout, a_prompt_that_is_in_neither_list_is_hung) {
  in_flight.note_progress({{"a"}, Ids{"c"}}, 50s);
  in_flight.take("a", 55s);
  EXPECT_EQ(first(), "b 60");
}

TEST_F(Timeout, waiting_is_no_progress_and_neither_is_an_unknown_id) {
  in_flight.note_progress({{"gone"}, Ids{"a", "b", "c"}}, 50s);
  in_flight.take("gone", 55s);
  EXPECT_EQ(first(), "a 60");
}

TEST_F(Timeout, without_a_waiting_list_later_prompts_wait_until_they_have_begun) {
  in_flight.note_progress({{"a"}}, 50s);
  EXPECT_EQ(first(), "a 110");
  in_flight.note_progress({{"a", "b"}}, 100s);
  in_flight.note_progress({{"a"}}, 150s);
  EXPECT_EQ(first(), "b 160");
}

TEST(InFlight, a_garbled_reply_stands_unless_a_proper_one_follows_at_once) {
  InFlight in_flight;
  in_flight.add(request("a", 0s));
  in_flight.add(request("b", 0s));
  in_flight.mark_garbled("a", "not JSON", 5s);
  in_flight.mark_garbled("b", "not JSON", 5s);
  EXPECT_THAT(in_flight.take_garbled(5s), IsEmpty());
  EXPECT_TRUE(in_flight.take("b", 5s));
  const auto failed = in_flight.take_garbled(5s + garbled_grace);
  ASSERT_EQ(failed.size(), 1);
  EXPECT_EQ(failed[0].garbled_problem, "not JSON");
  EXPECT_EQ(in_flight.occupancy().prompts, 0);
}

}  // namespace
}  // namespace promptherd::worker
