#include <cmath>
#include <numbers>
#include <random>

#include "tests/unit/support.hpp"
#include "worker/gpu/ledger.hpp"

namespace promptherd::worker {
namespace {

wire::Usage usage_of(Ledger& ledger, double now) {
  wire::Usage usage;
  ledger.fill(usage, now);
  return usage;
}

wire::Usage usage_of(const Tally& tally) {
  wire::Usage usage;
  tally.fill(usage, 0);
  return usage;
}

double drawn(Tally& tally, const Reading& reading, double now) {
  return tally.add(reading, now).value_or(Draw{-1}).joules;
}

TEST(Tally, EachSourceFollowsAKnownCurveWithinOnePercent) {
  constexpr double pace = 2 * std::numbers::pi / 23;
  const auto watts = [](double time) { return 250 + 150 * std::sin(pace * time); };
  const auto joules = [](double time) { return 250 * time + 150 * (1 - std::cos(pace * time)) / pace; };
  for (const std::string source : {"counter", "power", "mixed"}) {
    Tally tally;
    double total = 0;
    for (int second = 0; second <= 60; ++second) {
      const double time = second + 0.4;
      Reading reading{.watts = watts(time)};
      if (source != "power") reading.joules = joules(time) + (source == "mixed" && time > 30 ? -joules(30) : 1e7);
      total += drawn(tally, reading, time);
    }
    EXPECT_NEAR(total, joules(60.4), joules(60.4) / 100) << source;
    EXPECT_EQ(usage_of(tally).energy_source, source);
  }
}

TEST(Tally, ACounterThatJumpsOrStaysAtZeroGivesWayToThePower) {
  Tally jumping;
  Tally stuck;
  drawn(jumping, {.joules = 5, .watts = 100}, 0);
  drawn(stuck, {.joules = 0, .watts = 100}, 0);
  EXPECT_EQ(drawn(jumping, {.joules = 1e15, .watts = 100}, 1), 100);
  EXPECT_EQ(drawn(stuck, {.joules = 0, .watts = 100}, 1), 100);
}

TEST(Tally, TheCounterBridgesReadingsThatFailed) {
  Tally tally;
  drawn(tally, {.joules = 1000}, 0);
  EXPECT_FALSE(tally.add({}, 1));
  EXPECT_EQ(drawn(tally, {.joules = 1700}, 2), 700);
  EXPECT_EQ(drawn(tally, {.joules = 30}, 3), 30);
}

TEST(Tally, OnlyNewErrorsOfTheHardwareAreAFault) {
  Tally tally;
  tally.add({.counters = {{"ecc_uncorrected_errors", 4}}, .xids = {13, 31, 43, 45, 63, 13}}, 0);
  tally.add({.counters = {{"ecc_uncorrected_errors", 0}}}, 1);
  EXPECT_EQ(tally.fault(), "");
  EXPECT_THAT(usage_of(tally).xids, ElementsAre(13, 31, 43, 45, 63));
  tally.add({.counters = {{"ecc_uncorrected_errors", 1}}}, 2);
  EXPECT_THAT(tally.fault(), HasSubstr("ECC"));
}

TEST(Tally, SamplesWaitForTheServerInBoundedNumber) {
  Tally tally;
  for (int second = 0; second < 2000; ++second) tally.add({.gauges = {{"sm_percent", 1}}}, second);
  const wire::Usage sent = usage_of(tally);
  EXPECT_EQ(sent.samples.size(), wire::max_unsent_samples);
  tally.add({.gauges = {{"sm_percent", 1}}}, 2000);
  tally.acknowledge(sent);
  EXPECT_EQ(usage_of(tally).samples.at(0).number, 2001);
}

TEST(Ledger, ABatchThatSpansChunksIsDividedByItsPrompts) {
  Ledger ledger(true);
  ledger.set_activity({.loading = true}, 1);
  ledger.add_energy({120, 60}, 2);
  ledger.set_activity({.prompts = {{7, 3}, {8, 1}}}, 2);
  ledger.add_energy({800, 400}, 4);
  const wire::Usage usage = usage_of(ledger, 5);
  EXPECT_THAT(usage.leases, ElementsAre(wire::LeaseUsage{7, 2.25, true, 900}, wire::LeaseUsage{8, 0.75, true, 300}));
  EXPECT_EQ(std::tuple(usage.joules, usage.measured_joules, usage.idle_joules, usage.loading_joules),
            std::tuple(1320, 920, 120, 60));
  EXPECT_EQ(std::tuple(usage.idle_seconds, usage.loading_seconds, usage.computing_seconds), std::tuple(1, 1, 3));
}

TEST(Ledger, NothingIsEstimatedWhileNvmlHangs) {
  Ledger ledger(true);
  ledger.add_energy({100, 100}, 1);
  ledger.set_activity({.prompts = {{1, 1}}}, 1);
  const wire::Usage usage = usage_of(ledger, 60);
  EXPECT_EQ(usage.joules, 100);
  EXPECT_THAT(usage.leases, ElementsAre(wire::LeaseUsage{.lease = 1, .seconds = 59}));
}

TEST(Ledger, ThePartsAddUpAtEveryReportWhateverIsLost) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    const auto chance = [&](unsigned percent) { return random() % 100 < percent; };
    Ledger ledger(true);
    std::map<LeaseId, double> stored;
    LeaseId oldest = 1;
    double now = 0;
    for (int step = 0; step < 200; ++step) {
      now += static_cast<double>(random() % 700) / 1000;
      oldest += chance(30) ? 1 : 0;
      ledger.set_activity(
          chance(20) ? Activity{.loading = chance(50)} : Activity{.prompts = {{oldest, 2}, {oldest + 1, 1}}}, now);
      if (chance(25))
        ledger.add_energy({static_cast<double>(random() % 500), static_cast<double>(random() % 500)}, now);
      const wire::Usage usage = usage_of(ledger, now);
      if (chance(25)) continue;
      for (const wire::LeaseUsage& lease : usage.leases) stored[lease.lease] = lease.joules;
      double sum = usage.idle_joules;
      for (const auto& [lease, joules] : stored) sum += joules;
      ASSERT_NEAR(sum, usage.joules, 1e-6) << "seed " << seed << ", step " << step;
      ASSERT_LT(usage.leases.size(), 30U);
      if (chance(75)) ledger.acknowledge(usage, {oldest, oldest + 1});
    }
  }
}

}  // namespace
}  // namespace promptherd::worker
