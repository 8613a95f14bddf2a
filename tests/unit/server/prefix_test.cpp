#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "server/campaigns/control.hpp"
#include "server/campaigns/prefix_order.hpp"
#include "server/campaigns/workers.hpp"
#include "server/fleet/jobs.hpp"
#include "server/store/migrate.hpp"
#include "tests/unit/campaigns.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

std::string few_shot(int subject, std::size_t question) {
  return fmt::format("{:-<300}{:.<2400}Question {}?", "An instruction", subject, question);
}

std::vector<int> shuffled_subjects(int subjects, std::size_t each) {
  std::vector<int> order;
  for (int subject = 0; subject < subjects; ++subject) order.insert(order.end(), each, subject);
  std::ranges::shuffle(order, std::mt19937(each));
  return order;
}

TEST(PrefixOrder, leaves_alone_what_has_nothing_to_gain) {
  const auto groups = [](const auto& text_of) {
    PrefixOrder order;
    for (std::size_t i = 0; i < 640; ++i) order.add(static_cast<std::int64_t>(i), "", "", text_of(i));
    return order.groups(32);
  };
  EXPECT_THAT(groups([](std::size_t i) { return fmt::format("Short {}", i % 7); }), IsEmpty());
  EXPECT_THAT(groups([](std::size_t i) { return few_shot(1, i); }), IsEmpty());  // All share the same.
  EXPECT_THAT(groups([](std::size_t i) { return few_shot(static_cast<int>(i), 0); }), IsEmpty());
  EXPECT_THAT(groups([](std::size_t i) { return few_shot(static_cast<int>(i / 4), 0); }), IsEmpty());  // Repeats.
  EXPECT_EQ(groups([](std::size_t i) { return few_shot(static_cast<int>(i % 4), i); }).size(), 4);
}

TEST(PrefixOrder, a_system_message_or_a_picture_is_a_prefix_too) {
  PrefixOrder by_system;
  PrefixOrder by_picture;
  for (int i = 0; i < 96; ++i) {
    by_system.add(i, few_shot(i % 3, 0), "", "Why?");
    by_picture.add(i, "", std::to_string(i % 3), "What is this?");
  }
  for (const PrefixOrder& order : {by_system, by_picture}) {
    const auto groups = order.groups(32);
    ASSERT_EQ(groups.size(), 3);
    EXPECT_TRUE(std::ranges::all_of(groups[1], [](std::int64_t index) { return index % 3 == 1; }));
  }
}

class SharedPrefixes : public ::testing::Test {
 protected:
  void submit(const std::vector<int>& given, std::optional<std::int64_t> chunk_size = {}) {
    subjects = given;
    std::vector<std::string> texts;
    texts.reserve(subjects.size());
    for (const int subject : subjects) texts.push_back(few_shot(subject, texts.size()));
    CampaignSpec spec{.model = "m", .pools = {"p"}, .chunk_size = chunk_size};
    spec.task = Task::generate;
    migrate(db);
    key = load_campaign(db, make_campaign(db, spec, texts, now)).engine_key;
    for (const char* token : {"1", "2", "3", "4"})
      admit_worker(db, record_job(db, {.name = "p"}, {"", token}, now).id, {.protocol = wire::protocol_version}, now);
    db.run("UPDATE workers SET engine_key = ?1", {key});
  }

  // The worker ends what it holds and asks for more. Returns whether it got any.
  bool work(WorkerId worker, wire::Outcome outcome = wire::Outcome::done) {
    wire::SyncRequest request{.worker = worker, .want = 8};
    request.engine_key = key;
    request.engine_ready = true;
    for (const wire::Lease& lease : held[worker]) {
      request.held.push_back(lease.id);
      for (const wire::Prompt& prompt : lease.prompts) request.reports.push_back({lease.id, 1, prompt.index, outcome});
    }
    held[worker] = sync_worker(db, worker, request, now).reply.leases;
    for (const wire::Lease& lease : held[worker]) {
      for (const wire::Prompt& prompt : lease.prompts) {
        handed_out.push_back(prompt.index);
        computed.emplace(worker, subjects.at(prompt.index));
      }
    }
    return !held[worker].empty();
  }

  void finish(const std::vector<WorkerId>& workers) {
    while (std::ranges::count_if(workers, [&](WorkerId worker) { return work(worker); }) > 0) {
    }
  }

  Database db{":memory:"};
  TimePoint now{1000h};
  std::string key;
  std::vector<int> subjects;
  std::map<WorkerId, std::vector<wire::Lease>> held;
  std::vector<std::int64_t> handed_out;
  std::set<std::pair<WorkerId, int>> computed;  // Who has met which subject.
};

TEST_F(SharedPrefixes, each_subject_of_a_shuffled_file_goes_to_one_worker) {
  submit(shuffled_subjects(12, 40));
  for (int round = 0; round < 12; ++round) {  // Near the end they help one another.
    for (const WorkerId worker : {1, 2, 3, 4}) work(worker);
  }
  EXPECT_EQ(computed.size(), 12);
  finish({1, 2, 3, 4});
  EXPECT_EQ(handed_out.size(), 480);
  EXPECT_EQ(load_campaign(db, 1).counts.done, 480);
}

TEST_F(SharedPrefixes, more_workers_than_subjects_all_get_work_and_each_stays_with_one) {
  submit(shuffled_subjects(2, 256));
  for (int round = 0; round < 8; ++round) {
    for (const WorkerId worker : {1, 2, 3, 4}) EXPECT_TRUE(work(worker));
  }
  EXPECT_EQ(computed.size(), 4);
}

TEST_F(SharedPrefixes, what_a_silent_worker_has_claimed_goes_to_the_others) {
  submit(shuffled_subjects(4, 40));
  work(1);
  finish({2, 3});
  EXPECT_EQ(load_campaign(db, 1).counts.done, 160 - 8);
  EXPECT_EQ(load_campaign(db, 1).counts.pending, 0);
}

TEST_F(SharedPrefixes, failed_and_cancelled_prompts_take_their_usual_course) {
  submit(shuffled_subjects(4, 40));
  work(1);
  work(1, wire::Outcome::failed);
  cancel_waiting_prompts(db, 1, 100, 160);
  const std::int64_t cancelled = load_campaign(db, 1).counts.cancelled;
  ASSERT_GT(cancelled, 0);
  finish({1, 2});
  EXPECT_EQ(load_campaign(db, 1).counts.done, 160 - cancelled);
}

TEST_F(SharedPrefixes, a_chunk_size_of_the_users_keeps_the_order_of_the_file) {
  submit(shuffled_subjects(4, 40), 8);
  finish({1});
  EXPECT_EQ(handed_out.size(), 160);
  EXPECT_TRUE(std::ranges::is_sorted(handed_out));
}

TEST_F(SharedPrefixes, a_large_file_is_taken_window_by_window_and_leaves_nothing_when_deleted) {
  submit(shuffled_subjects(2, 13'000));
  EXPECT_EQ(db.integer("SELECT count(DISTINCT window_end) FROM prefix_queue"), 2);
  work(1);
  work(2);
  EXPECT_LT(std::ranges::max(handed_out), db.integer("SELECT min(window_end) FROM prefix_queue"));
  delete_campaign(db, 1);
  while (remove_leftovers(db, 1, 10'000)) {
  }
  EXPECT_EQ(db.integer("SELECT count(*) FROM prefix_queue"), 0);
}

}  // namespace
}  // namespace promptherd
