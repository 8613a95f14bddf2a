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
  EXPECT_FALSE(flights.take("b"));
  EXPECT_TRUE(flights.take("a"));
  EXPECT_FALSE(flights.take("a"));
  EXPECT_FALSE(flights.occupancy().exclusive);
}

TEST(Flights, each_prompt_is_timed_from_its_own_start) {
  Flights flights;
  flights.add(flight("a", 0s));
  flights.add(flight("b", 30s));
  EXPECT_EQ(flights.overdue(59s), nullptr);
  ASSERT_NE(flights.overdue(60s), nullptr);
  flights.take("a");
  EXPECT_EQ(flights.overdue(89s), nullptr);
  EXPECT_NE(flights.overdue(90s), nullptr);
}

TEST(Flights, a_garbled_reply_stands_unless_a_proper_one_follows_at_once) {
  Flights flights;
  flights.add(flight("a", 0s));
  flights.add(flight("b", 0s));
  flights.mark_garbled("a", "not JSON", 5s);
  flights.mark_garbled("b", "not JSON", 5s);
  EXPECT_THAT(flights.take_garbled(5s), IsEmpty());
  EXPECT_TRUE(flights.take("b"));
  const auto failed = flights.take_garbled(5s + garbled_grace);
  ASSERT_EQ(failed.size(), 1);
  EXPECT_EQ(failed[0].garbled_problem, "not JSON");
  EXPECT_EQ(flights.occupancy().prompts, 0);
}

}  // namespace
}  // namespace promptherd::worker
