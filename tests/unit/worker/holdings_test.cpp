#include "worker/agent/holdings.hpp"

#include "tests/unit/support.hpp"
#include "tests/unit/worker/leases.hpp"

namespace promptherd::worker {
namespace {

class HoldingsTest : public ::testing::Test {
 protected:
  wire::SyncRequest request() const { return holdings.compose(100); }

  wire::SyncRequest sync(wire::SyncReply reply = {}) {
    wire::SyncRequest sent = request();
    holdings.apply(sent, std::move(reply));
    return sent;
  }

  void get_ready(int capacity) { holdings.set_engine({.key = "a", .capacity = capacity, .loads = 1}); }

  void finish(const Task& task, std::int64_t duration_ms = 1000, wire::Outcome outcome = wire::Outcome::done) {
    const wire::Report report{
        .lease = task.lease->id, .index = task.prompt.index, .outcome = outcome, .duration_ms = duration_ms};
    holdings.finish(task, {report});
  }

  Holdings holdings;
};

TEST_F(HoldingsTest, wants_one_prompt_until_the_engine_is_ready_and_then_two_batches) {
  EXPECT_EQ(holdings.want(), 1);
  sync({.leases = {make_lease(1, 3)}});
  EXPECT_EQ(holdings.want(), 0);
  get_ready(4);
  EXPECT_EQ(holdings.want(), 5);
  const Task task = holdings.start();
  EXPECT_EQ(holdings.want(), 5);
  finish(task);
  EXPECT_EQ(holdings.want(), 6);
}

TEST_F(HoldingsTest, leases_further_ahead_only_for_an_engine_that_has_proved_quick) {
  get_ready(1);
  sync({.leases = {make_lease(1, 80)}});
  for (int count = 0; count < 80; ++count) finish(holdings.start(), 5);
  EXPECT_EQ(holdings.want(), 2 + 20);
  sync({.leases = {make_lease(2, 4)}});
  for (int count = 0; count < 4; ++count) finish(holdings.start(), 5000);
  EXPECT_EQ(holdings.want(), 2);
}

TEST_F(HoldingsTest, leases_ahead_for_quick_refusals_but_not_for_quick_failures) {
  get_ready(1);
  sync({.leases = {make_lease(1, 80)}});
  for (int count = 0; count < 80; ++count) finish(holdings.start(), 5, wire::Outcome::failed);
  EXPECT_EQ(holdings.want(), 2);
  sync({.leases = {make_lease(2, 80)}});
  for (int count = 0; count < 80; ++count) finish(holdings.start(), 5, wire::Outcome::refused);
  EXPECT_EQ(holdings.want(), 2 + 20);
}

TEST_F(HoldingsTest, gives_back_its_newest_unstarted_prompts_and_never_one_in_flight) {
  get_ready(1);
  sync({.leases = {make_lease(1, 3), make_lease(2, 1)}});
  const Task task = holdings.start();
  EXPECT_EQ(sync({.give_back = 2}).spare, 3);
  const auto releases = sync({.give_back = 5}).releases;
  ASSERT_EQ(releases.size(), 2);
  EXPECT_THAT(releases[0].prompts, ElementsAre(200));
  EXPECT_THAT(releases[1].prompts, ElementsAre(102));
  EXPECT_THAT(sync().releases.at(0).prompts, ElementsAre(101));
  EXPECT_THAT(request().held, ElementsAre(1));
  finish(task);
  EXPECT_THAT(sync().releases, IsEmpty());
  EXPECT_TRUE(holdings.is_empty());
}

TEST_F(HoldingsTest, asks_again_only_while_asking_brings_something) {
  get_ready(4);
  sync({.leases = {make_lease(1, 3)}});
  EXPECT_TRUE(holdings.has_news());
  sync();
  EXPECT_FALSE(holdings.has_news());
  finish(holdings.start());
  EXPECT_TRUE(holdings.has_news());
}

TEST_F(HoldingsTest, fills_a_batch_across_leases_up_to_the_capacity) {
  sync({.leases = {make_lease(1, 1), make_lease(2, 5)}});
  EXPECT_EQ(holdings.next_step({}), Step::load);
  holdings.set_engine({.key = "a"});
  EXPECT_EQ(holdings.next_step({}), Step::wait);
  get_ready(3);
  std::vector<std::int64_t> started;
  while (holdings.next_step({.prompts = static_cast<int>(started.size())}) == Step::start) {
    started.push_back(holdings.start().prompt.index);
  }
  EXPECT_THAT(started, ElementsAre(100, 200, 201));
}

TEST_F(HoldingsTest, a_suspect_has_the_engine_to_itself) {
  wire::Lease lease = make_lease(1, 2);
  lease.prompts[0].alone = true;
  get_ready(8);
  sync({.leases = {lease}});
  EXPECT_EQ(holdings.next_step({.prompts = 1}), Step::wait);
  EXPECT_EQ(holdings.next_step({}), Step::start);
  holdings.start();
  EXPECT_EQ(holdings.next_step({.prompts = 1, .exclusive = true}), Step::wait);
}

TEST_F(HoldingsTest, switches_engines_once_the_old_one_has_finished_and_asks_for_nothing_meanwhile) {
  get_ready(8);
  sync({.leases = {make_lease(1, 1), make_lease(2, 1, "b")}});
  const Task task = holdings.start();
  EXPECT_EQ(holdings.next_step({.prompts = 1}), Step::wait);
  EXPECT_EQ(holdings.want(), 0);
  finish(task);
  EXPECT_EQ(holdings.next_step({}), Step::load);
}

TEST_F(HoldingsTest, a_lease_is_held_and_not_taken_twice_until_its_reports_are_acknowledged) {
  get_ready(1);
  sync({.leases = {make_lease(1, 1), make_lease(1, 1)}});
  finish(holdings.start());
  EXPECT_THAT(request().held, ElementsAre(1));
  EXPECT_EQ(sync({.leases = {make_lease(1, 1)}}).reports.size(), 1);
  EXPECT_TRUE(holdings.is_empty());
  EXPECT_THAT(request().held, IsEmpty());
}

TEST_F(HoldingsTest, a_recalled_lease_is_released_after_its_prompt_in_flight) {
  get_ready(1);
  sync({.leases = {make_lease(1, 3)}});
  const Task task = holdings.start();
  sync({.recalled = {1}});
  EXPECT_EQ(holdings.next(), nullptr);
  EXPECT_THAT(sync({.recalled = {1}}).releases, IsEmpty());
  finish(task);
  const auto last = sync();
  EXPECT_EQ(last.reports.size(), 1);
  ASSERT_EQ(last.releases.size(), 1);
  EXPECT_FALSE(last.releases[0].load_failed);
}

TEST_F(HoldingsTest, a_closed_lease_starts_nothing_more_but_its_late_success_is_reported) {
  get_ready(1);
  sync({.leases = {make_lease(1, 3)}});
  const Task task = holdings.start();
  sync({.closed = {1}});
  EXPECT_TRUE(holdings.is_empty());
  finish(task);
  EXPECT_EQ(request().reports.size(), 1);
  EXPECT_THAT(request().releases, IsEmpty());
}

TEST_F(HoldingsTest, a_failed_load_gives_back_only_the_leases_of_that_engine) {
  sync({.leases = {make_lease(1, 2), make_lease(2, 2, "b")}});
  holdings.fail_load("a", "no such module");
  const auto releases = request().releases;
  ASSERT_EQ(releases.size(), 1);
  EXPECT_TRUE(releases[0].load_failed);
  EXPECT_EQ(releases[0].reason, "no such module");
  EXPECT_EQ(holdings.next()->prompt.index, 200);
}

TEST_F(HoldingsTest, the_farewell_comes_with_the_last_batch_and_a_lease_that_crossed_it_goes_back) {
  get_ready(2);
  sync({.leases = {make_lease(1, 3)}});
  finish(holdings.start());
  holdings.start();
  holdings.leave("SIGTERM");
  const auto first = holdings.compose(1);
  EXPECT_EQ(first.leaving, "");
  holdings.apply(first, {.leases = {make_lease(2, 1)}});
  const auto last = request();
  EXPECT_EQ(last.leaving, "SIGTERM");
  EXPECT_EQ(last.want, 0);
  EXPECT_EQ(last.releases.size(), 2);
}

TEST_F(HoldingsTest, a_full_spool_or_disk_stops_the_work_until_there_is_room) {
  get_ready(4);
  sync({.leases = {make_lease(1, 3)}});
  holdings.finish(holdings.start(), {.report = {.lease = 1, .files = {{.size = max_spooled_bytes}}}, .paths = {"big"}});
  EXPECT_EQ(holdings.next_step({}), Step::wait);
  EXPECT_EQ(holdings.want(), 0);
  holdings.outbox().finish_upload(wire::Report{.lease = 1});
  EXPECT_EQ(holdings.next_step({}), Step::start);
  holdings.set_engine({.key = "a", .capacity = 4, .obstacle = "the disk is full"});
  EXPECT_EQ(holdings.next_step({}), Step::wait);
  EXPECT_EQ(holdings.want(), 0);
}

}  // namespace
}  // namespace promptherd::worker
