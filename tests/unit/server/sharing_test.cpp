
#include "server/campaigns/control.hpp"
#include "server/campaigns/states.hpp"
#include "server/campaigns/workers.hpp"
#include "server/fleet/heartbeat.hpp"
#include "server/fleet/jobs.hpp"
#include "server/store/migrate.hpp"
#include "tests/unit/campaigns.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

std::vector<std::int64_t> indices_of(const wire::Lease& lease) {
  std::vector<std::int64_t> indices;
  indices.reserve(lease.prompts.size());
  for (const wire::Prompt& prompt : lease.prompts) indices.push_back(prompt.index);
  return indices;
}

// Three workers, each in a job of its own with the same id, and with the campaign's engine loaded.
class Sharing : public ::testing::Test {
 protected:
  void submit(std::size_t prompts, std::optional<std::int64_t> chunk_size) {
    migrate(db);
    make_campaign(db, {.command = "x", .pools = {"p"}, .chunk_size = chunk_size}, {prompts, std::string("a")}, now);
    for (const char* token : {"1", "2", "3"}) {
      admit_worker(db, record_job(db, {.name = "p"}, {"", token}, now).id, {.protocol = wire::protocol_version}, now);
    }
    db.run("UPDATE workers SET engine_key = 'c1'");
  }

  wire::SyncReply call(WorkerId worker, wire::SyncRequest request, std::int64_t prompt_ms = 1000) {
    request.worker = worker;
    request.engine_key = "c1";
    request.engine_ready = true;
    request.capacity = 1;
    request.prompt_ms = prompt_ms;
    return sync_worker(db, worker, request, now).reply;
  }

  Database db{":memory:"};
  TimePoint now{1000h};
};

TEST_F(Sharing, idle_workers_split_what_a_busy_one_gives_back_and_it_does_not_get_that_again) {
  submit(7, 7);
  const LeaseId lease = call(1, {.want = 2}).leases.at(0).id;
  EXPECT_EQ(call(1, {.held = {lease}, .spare = 6}).give_back, 0);
  call(2, {.want = 2});
  call(3, {.want = 2});
  EXPECT_EQ(call(1, {.held = {lease}, .spare = 6}).give_back, 4);

  const wire::SyncRequest giving{.held = {lease}, .releases = {{.lease = lease, .prompts = {6, 5, 4, 3}}}, .want = 9};
  EXPECT_THAT(call(1, giving).leases, IsEmpty());
  EXPECT_THAT(indices_of(call(2, {.want = 2}).leases.at(0)), ElementsAre(3, 4));
  EXPECT_THAT(call(1, giving).leases, IsEmpty());  // Repeated, it takes nothing from the new holder.
  EXPECT_THAT(indices_of(call(3, {.want = 2}).leases.at(0)), ElementsAre(5, 6));
  EXPECT_EQ(db.integer("SELECT prompts = '[0,1,2]' FROM leases WHERE id = ?1", {lease}), 1);
  EXPECT_EQ(load_campaign(db, 1).worker_count, 3);
}

TEST_F(Sharing, nothing_goes_to_a_worker_that_would_finish_it_later) {
  submit(4, 4);
  const LeaseId lease = call(1, {.want = 2}).leases.at(0).id;
  call(2, {.want = 2}, 4001);
  EXPECT_EQ(call(1, {.held = {lease}, .spare = 3}).give_back, 0);
  call(2, {.want = 2}, 3999);
  EXPECT_EQ(call(1, {.held = {lease}, .spare = 3}).give_back, 2);
}

TEST_F(Sharing, without_a_chunk_size_a_lease_holds_a_minute_of_its_workers_time) {
  submit(128, std::nullopt);
  EXPECT_THAT(indices_of(call(1, {.want = 2}, 20'000).leases.at(0)), ElementsAre(0, 1, 2));
  EXPECT_EQ(call(2, {.want = 2}, 100).leases.at(0).prompts.size(), 29);
  EXPECT_EQ(call(3, {.want = 2}, 100).leases.at(0).prompts.size(), 96 / 4);  // Half of its share of what is left.
}

TEST_F(Sharing, a_chunk_size_of_the_users_is_kept) {
  submit(128, 32);
  EXPECT_EQ(call(1, {.want = 2}, 20'000).leases.at(0).prompts.size(), 32);
}

TEST_F(Sharing, the_next_prompt_in_a_state_is_what_a_walk_would_find) {
  submit(24, 4);
  const LeaseId lease = call(1, {.want = 1}).leases.at(0).id;
  call(2, {.want = 1});
  call(1, {.held = {lease},
           .reports = {{lease, 1, 0, wire::Outcome::refused},
                       {lease, 1, 1, wire::Outcome::failed},
                       {lease, 1, 3, wire::Outcome::done}}});
  cancel_waiting_prompts(db, 1, 14, 21);
  for (const char* state : {"pending", "running", "done", "failed", "cancelled"}) {
    ASSERT_TRUE(next_prompt_in(db, 1, state, 0)) << state;
    for (std::int64_t first = 0; first <= 24; ++first) {
      EXPECT_EQ(
          next_prompt_in(db, 1, state, first),
          db.integer("SELECT min(prompt_index) FROM prompts WHERE state = ?1 AND prompt_index >= ?2", {state, first}))
          << state << first;
    }
  }
}

TEST(Heartbeat, slows_down_in_a_large_fleet_and_stays_well_within_a_lease) {
  EXPECT_EQ(heartbeat_among(100, {}), 5s);
  EXPECT_EQ(heartbeat_among(5000, {}), 10s);
  EXPECT_EQ(heartbeat_among(50'000, {}), 15s);
}

TEST(SyncReply, names_a_campaigns_settings_once_and_reads_back_whole) {
  const auto lease = [](LeaseId id, CampaignId campaign) {
    return wire::Lease{id, campaign, {.key = campaign_label(campaign)}, {{"steps", campaign}}, 9, {{.index = id}}};
  };
  wire::SyncReply reply{.leases = {lease(1, 1), lease(2, 1), lease(3, 2), lease(4, 2)}};
  const std::string sent = wire::encode(reply);
  EXPECT_EQ(sent.size() - replace_all(sent, "steps", "step").size(), 2);
  for (const wire::Lease& read : wire::decode<wire::SyncReply>(sent).leases) {
    EXPECT_EQ(read.params, (Json{{"steps", read.campaign}}));
    EXPECT_EQ(read.engine.key, campaign_label(read.campaign));
  }
}

}  // namespace
}  // namespace promptherd
