#include "worker/agent/work_queue.hpp"

#include "tests/unit/support.hpp"
#include "tests/unit/worker/leases.hpp"

namespace promptherd::worker {
namespace {

class WorkQueueTest : public ::testing::Test {
 protected:
  wire::SyncRequest request() const { return queue.compose(100); }

  wire::SyncRequest sync(wire::SyncReply reply = {}) {
    wire::SyncRequest sent = request();
    queue.apply(sent, std::move(reply));
    return sent;
  }

  void get_ready(int capacity) { queue.set_engine({.key = "a", .capacity = capacity, .loads = 1}); }

  void finish(const Attempt& attempt, std::int64_t duration_ms = 1000, wire::Outcome outcome = wire::Outcome::done) {
    const wire::Report report{
        .lease = attempt.lease->id, .index = attempt.prompt.index, .outcome = outcome, .duration_ms = duration_ms};
    queue.finish(attempt, {report});
  }

  WorkQueue queue;
};

TEST_F(WorkQueueTest, wants_one_prompt_until_the_engine_is_ready_and_then_two_batches) {
  EXPECT_EQ(queue.want(), 1);
  sync({.leases = {make_lease(1, 3)}});
  EXPECT_EQ(queue.want(), 0);
  get_ready(4);
  EXPECT_EQ(queue.want(), 5);
  const Attempt attempt = queue.start();
  EXPECT_EQ(queue.want(), 5);
  finish(attempt);
  EXPECT_EQ(queue.want(), 6);
}

TEST_F(WorkQueueTest, a_prompt_waits_for_its_attachments_and_only_those_of_the_next_prompts_are_fetched) {
  wire::Lease lease = make_lease(1, 100);
  for (wire::Prompt& prompt : lease.prompts) prompt.attachments = {{"a.png"}};
  sync({.leases = {lease}});
  EXPECT_EQ(queue.next_step({}), Step::load);
  get_ready(1);
  EXPECT_EQ(queue.next_step({}), Step::wait);
  int fetched = 0;
  for (; queue.next_to_fetch() != nullptr; ++fetched) {
    Attempt attempt = *queue.next_to_fetch();
    attempt.attachments.emplace_back();
    queue.supply(attempt);
  }
  EXPECT_EQ(fetched, 64);
  EXPECT_EQ(queue.next_step({}), Step::start);
  queue.start();
  EXPECT_EQ(queue.next_to_fetch()->prompt.index, 164);
}

TEST_F(WorkQueueTest, leases_further_ahead_only_for_an_engine_that_has_proved_quick) {
  get_ready(1);
  sync({.leases = {make_lease(1, 80)}});
  for (int count = 0; count < 80; ++count) finish(queue.start(), 5);
  EXPECT_EQ(queue.want(), 2 + 20);
  sync({.leases = {make_lease(2, 4)}});
  for (int count = 0; count < 4; ++count) finish(queue.start(), 5000);
  EXPECT_EQ(queue.want(), 2);
}

TEST_F(WorkQueueTest, leases_ahead_for_quick_refusals_but_not_for_quick_failures) {
  get_ready(1);
  sync({.leases = {make_lease(1, 80)}});
  for (int count = 0; count < 80; ++count) finish(queue.start(), 5, wire::Outcome::failed);
  EXPECT_EQ(queue.want(), 2);
  sync({.leases = {make_lease(2, 80)}});
  for (int count = 0; count < 80; ++count) finish(queue.start(), 5, wire::Outcome::refused);
  EXPECT_EQ(queue.want(), 2 + 20);
}

TEST_F(WorkQueueTest, gives_back_its_newest_unstarted_prompts_and_never_one_in_flight) {
  get_ready(1);
  sync({.leases = {make_lease(1, 3), make_lease(2, 1)}});
  const Attempt attempt = queue.start();
  EXPECT_EQ(sync({.give_back = 2}).spare, 3);
  const auto releases = sync({.give_back = 5}).releases;
  ASSERT_EQ(releases.size(), 2);
  EXPECT_THAT(releases[0].prompts, ElementsAre(200));
  EXPECT_THAT(releases[1].prompts, ElementsAre(102));
  EXPECT_THAT(sync().releases.at(0).prompts, ElementsAre(101));
  EXPECT_THAT(request().held, ElementsAre(1));
  finish(attempt);
  EXPECT_THAT(sync().releases, IsEmpty());
  EXPECT_TRUE(queue.is_empty());
}

TEST_F(WorkQueueTest, asks_again_only_while_asking_brings_something) {
  get_ready(4);
  sync({.leases = {make_lease(1, 3)}});
  EXPECT_TRUE(queue.has_news());
  sync();
  EXPECT_FALSE(queue.has_news());
  finish(queue.start());
  EXPECT_TRUE(queue.has_news());
}

TEST_F(WorkQueueTest, fills_a_batch_across_leases_up_to_the_capacity) {
  sync({.leases = {make_lease(1, 1), make_lease(2, 5)}});
  EXPECT_EQ(queue.next_step({}), Step::load);
  queue.set_engine({.key = "a"});
  EXPECT_EQ(queue.next_step({}), Step::wait);
  get_ready(3);
  std::vector<std::int64_t> started;
  while (queue.next_step({.prompts = static_cast<int>(started.size())}) == Step::start) {
    started.push_back(queue.start().prompt.index);
  }
  EXPECT_THAT(started, ElementsAre(100, 200, 201));
}

TEST_F(WorkQueueTest, a_suspect_has_the_engine_to_itself) {
  wire::Lease lease = make_lease(1, 2);
  lease.prompts[0].alone = true;
  get_ready(8);
  sync({.leases = {lease}});
  EXPECT_EQ(queue.next_step({.prompts = 1}), Step::wait);
  EXPECT_EQ(queue.next_step({}), Step::start);
  queue.start();
  EXPECT_EQ(queue.next_step({.prompts = 1, .exclusive = true}), Step::wait);
}

TEST_F(WorkQueueTest, switches_engines_once_the_old_one_has_finished_and_asks_for_nothing_meanwhile) {
  get_ready(8);
  sync({.leases = {make_lease(1, 1), make_lease(2, 1, "b")}});
  const Attempt attempt = queue.start();
  EXPECT_EQ(queue.next_step({.prompts = 1}), Step::wait);
  EXPECT_EQ(queue.want(), 0);
  finish(attempt);
  EXPECT_EQ(queue.next_step({}), Step::load);
}

TEST_F(WorkQueueTest, a_lease_is_held_and_not_taken_twice_until_its_reports_are_acknowledged) {
  get_ready(1);
  sync({.leases = {make_lease(1, 1), make_lease(1, 1)}});
  finish(queue.start());
  EXPECT_THAT(request().held, ElementsAre(1));
  EXPECT_EQ(sync({.leases = {make_lease(1, 1)}}).reports.size(), 1);
  EXPECT_TRUE(queue.is_empty());
  EXPECT_THAT(request().held, IsEmpty());
}

TEST_F(WorkQueueTest, a_recalled_lease_is_released_after_its_prompt_in_flight) {
  get_ready(1);
  sync({.leases = {make_lease(1, 3)}});
  const Attempt attempt = queue.start();
  sync({.recalled = {1}});
  EXPECT_EQ(queue.next(), nullptr);
  EXPECT_THAT(sync({.recalled = {1}}).releases, IsEmpty());
  finish(attempt);
  const auto last = sync();
  EXPECT_EQ(last.reports.size(), 1);
  ASSERT_EQ(last.releases.size(), 1);
  EXPECT_FALSE(last.releases[0].load_failed);
}

TEST_F(WorkQueueTest, a_closed_lease_starts_nothing_more_but_its_late_success_is_reported) {
  get_ready(1);
  sync({.leases = {make_lease(1, 3)}});
  const Attempt attempt = queue.start();
  sync({.closed = {1}});
  EXPECT_TRUE(queue.is_empty());
  finish(attempt);
  EXPECT_EQ(request().reports.size(), 1);
  EXPECT_THAT(request().releases, IsEmpty());
}

TEST_F(WorkQueueTest, a_failed_load_gives_back_only_the_leases_of_that_engine) {
  sync({.leases = {make_lease(1, 2), make_lease(2, 2, "b")}});
  queue.fail_load("a", "no such module");
  const auto releases = request().releases;
  ASSERT_EQ(releases.size(), 1);
  EXPECT_TRUE(releases[0].load_failed);
  EXPECT_EQ(releases[0].reason, "no such module");
  EXPECT_EQ(queue.next()->front().prompt.index, 200);
}

TEST_F(WorkQueueTest, the_farewell_comes_with_the_last_batch_and_a_lease_that_crossed_it_goes_back) {
  get_ready(2);
  sync({.leases = {make_lease(1, 3)}});
  finish(queue.start());
  queue.start();
  queue.leave("SIGTERM");
  const auto first = queue.compose(1);
  EXPECT_EQ(first.leaving, "");
  queue.apply(first, {.leases = {make_lease(2, 1)}});
  const auto last = request();
  EXPECT_EQ(last.leaving, "SIGTERM");
  EXPECT_EQ(last.want, 0);
  EXPECT_EQ(last.releases.size(), 2);
}

TEST_F(WorkQueueTest, a_full_spool_or_disk_stops_the_work_until_there_is_room) {
  get_ready(4);
  sync({.leases = {make_lease(1, 3)}});
  queue.finish(queue.start(),
               {.report = {.lease = 1, .result = {.files = {{.size = max_spooled_bytes}}}}, .paths = {"big"}});
  EXPECT_EQ(queue.next_step({}), Step::wait);
  EXPECT_EQ(queue.want(), 0);
  queue.outbox().finish_upload(wire::Report{.lease = 1});
  EXPECT_EQ(queue.next_step({}), Step::start);
  queue.set_engine({.key = "a", .capacity = 4, .obstacle = "the disk is full"});
  EXPECT_EQ(queue.next_step({}), Step::wait);
  EXPECT_EQ(queue.want(), 0);
}

}  // namespace
}  // namespace promptherd::worker
