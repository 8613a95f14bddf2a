#include <algorithm>

#include "common/base/text.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/workers.hpp"
#include "server/fleet/jobs.hpp"
#include "server/metrics/prometheus.hpp"
#include "server/metrics/record.hpp"
#include "server/metrics/series.hpp"
#include "server/metrics/views.hpp"
#include "server/store/migrate.hpp"
#include "tests/unit/campaigns.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

// A campaign of four prompts in two chunks, and three workers, each in a job of its own with the same id.
class Metrics : public ::testing::Test {
 protected:
  Metrics() : db(folder / "db") {
    migrate(db);
    db.run("BEGIN");
    campaign = submit();
    for (const char* host : {"a", "a", "b"}) start_worker(host);
  }

  CampaignId submit() {
    return make_campaign(db, {.command = "x", .pools = {"p"}, .chunk_size = 2, .max_attempts = 1}, {"a", "b", "c", "d"},
                         now);
  }

  WorkerId start_worker(const char* host) {
    const JobId job = record_job(db, {.name = "p"}, {"", std::to_string(++jobs)}, now).id;
    return admit_worker(db, job, {.protocol = wire::protocol_version, .host = host}, now);
  }

  wire::SyncReply call(WorkerId worker, wire::SyncRequest request) {
    request.worker = worker;
    now += 1ms;
    return sync_worker(db, worker, request, now).reply;
  }

  LeaseId take(WorkerId worker) { return call(worker, {.engine_ready = true, .want = 1}).leases.at(0).id; }

  void lose_gpu(WorkerId worker) { call(worker, {.leaving = "Xid 79", .usage = wire::Usage{.fault = "Xid 79"}}); }

  // The meter's id is the worker's, if they come in order.
  void sample(WorkerId worker, int count, const SeriesLimits& limits) {
    record_usage(db, worker, worker, {.sequence = 1}, now);
    for (int number = 1; number <= count; ++number) {
      now += 1s;
      add_samples(db, worker, {{.number = number, .gauges = {{"power_watts", number}}}}, now, limits);
    }
  }

  TemporaryFolder folder;
  Database db;
  TimePoint now{1000h};
  CampaignId campaign = 0;
  int jobs = 0;
};

TEST_F(Metrics, ADoubledOrOvertakenReportChangesNothing) {
  const LeaseId lease = take(1);
  const wire::Usage first{.sequence = 1, .samples = {{1}}, .leases = {{lease, 1, true, 100, 1}}};
  const wire::Usage second{.sequence = 2, .samples = {{1, 1000}, {2}}, .leases = {{lease, 2, true, 300, 2}}};
  for (const wire::Usage& usage : {first, first, second, second, first}) record_usage(db, 1, 1, usage, now += 2s);
  EXPECT_EQ(dump_json(view_campaign_energy(db, campaign)),
            R"({"joules":300.0,"gpu_seconds":2.0,"joules_per_image":150.0,"joules_per_thousand_tokens":null})");
  EXPECT_EQ(view_chunk_energy(db, campaign, 0)["joules"], 300);
  EXPECT_EQ(load_series(db, 1).size(), 2U);
}

TEST_F(Metrics, ResultsOfUnknownEnergyDoNotLowerThePrice) {
  record_usage(db, 1, 1, {.sequence = 1, .leases = {{take(1), 1, true, 100, 2}}}, now);
  record_usage(db, 2, 2, {.sequence = 1, .leases = {{take(2), 1, false, 0, 2}}}, now);
  EXPECT_EQ(view_campaign_energy(db, campaign)["joules_per_image"], 50);
  EXPECT_TRUE(view_chunk_energy(db, campaign, 1)["joules"].is_null());
}

TEST_F(Metrics, AJobCannotChargeTheLeaseOfAnother) {
  record_usage(db, 2, 2, {.sequence = 1, .leases = {{take(1), 1, true, 100}}}, now);
  EXPECT_TRUE(view_campaign_energy(db, campaign)["joules"].is_null());
}

TEST_F(Metrics, ALongSeriesIsThinnedMostWhereItIsOldestAndKeepsItsMean) {
  sample(1, 1000, {.longest = 90});
  const std::vector<Point> points = load_series(db, 1);
  double sum = 0;
  for (const Point& point : points) sum += point.gauges[0].value_or(0) * static_cast<double>(point.samples);
  EXPECT_LE(points.size(), 90U);
  EXPECT_NEAR(sum / 1000, 500.5, 0.05);
  EXPECT_EQ(points.back().samples, 1);
  EXPECT_GT(points.front().samples, 20);
  EXPECT_FALSE(points.front().gauges[1]);
}

TEST_F(Metrics, AllSeriesTogetherAreBoundedAndTheOldestYield) {
  const SeriesLimits limits{.longest = 60, .coarse = 5, .in_all = 200};
  for (WorkerId worker = 1; worker <= 40; ++worker) {
    if (worker > jobs) start_worker("a");
    sample(worker, 40, limits);
    ASSERT_LE(db.integer("SELECT count(*) FROM gpu_points"), limits.in_all + limits.coarse);
  }
  EXPECT_EQ(std::tuple(load_series(db, 1).size(), load_series(db, 30).size(), load_series(db, 40).size()),
            std::tuple(0U, 5U, 40U));
}

TEST_F(Metrics, InALargeFleetTheSamplesOfOneCallMakeOnePoint) {
  record_usage(db, 1, 1, {.sequence = 1}, now);
  const auto watts = [](std::int64_t number, double value) {
    return wire::Sample{number, 0, {{"power_watts", value}}};
  };
  add_samples(db, 1, {watts(1, 100), watts(2, 100), watts(3, 400)}, now, {.most_workers_in_detail = 2});
  const std::vector<Point> points = load_series(db, 1);
  ASSERT_EQ(points.size(), 1U);
  EXPECT_EQ(std::tuple(points[0].samples, points[0].gauges[0]), std::tuple(3, 200));
}

TEST_F(Metrics, LabelsAreBoundedInNumber) {
  for (WorkerId worker = 1; worker <= 3; ++worker) {
    submit();
    record_usage(db, worker, worker, {.sequence = 1, .gpu = {.uuid = "GPU-1"}}, now);
  }
  const std::vector<std::string> lines = split(prometheus_metrics(db, now, {.campaigns = 2, .gpus = 1}), '\n');
  const auto count = [&](std::string_view start) {
    return std::ranges::count_if(lines, [&](const std::string& line) { return line.starts_with(start); });
  };
  EXPECT_EQ(count("promptherd_campaign_info"), 2);
  EXPECT_EQ(count("promptherd_gpu_info"), 1);
  EXPECT_EQ(count(R"(promptherd_prompts{state="pending"} 16)"), 1);
}

TEST_F(Metrics, AFailedGpuMovesTheWorkToAnotherHostAndRefundsWhatItFailed) {
  const LeaseId lease = take(1);
  const LeaseId neighbours = take(2);
  call(1, {.held = {lease}, .reports = {{lease, campaign, 0, wire::Outcome::failed}}});
  lose_gpu(1);
  EXPECT_EQ(db.integer("SELECT count(*) FROM attempts WHERE fault = 'host'"), 2);
  EXPECT_EQ(db.integer("SELECT sum(attempts) FROM prompts"), 0);

  const wire::SyncReply reply =
      call(2, {.held = {neighbours}, .reports = {{neighbours, campaign, 2, wire::Outcome::done}}, .want = 1});
  EXPECT_THAT(reply.recalled, ElementsAre(neighbours));
  EXPECT_THAT(reply.leases, IsEmpty());
  EXPECT_EQ(call(3, {.want = 1}).leases.at(0).prompts.size(), 2U);
}

TEST_F(Metrics, AFailedGpuBlocksTheCampaignOnlyIfTheProbeFailsToo) {
  lose_gpu(1);
  lose_gpu(2);
  EXPECT_FALSE(blocked_until(health_of_hosts(db, campaign)));
  now += 1min;
  const WorkerId probe = start_worker("a");
  take(probe);
  lose_gpu(probe);
  EXPECT_TRUE(blocked_until(health_of_hosts(db, campaign)));
}

}  // namespace
}  // namespace promptherd
