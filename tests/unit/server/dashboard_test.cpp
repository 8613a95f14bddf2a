#include <stdexcept>

#include <gtest/gtest.h>

#include "server/dashboard/one_time_codes.hpp"
#include "server/dashboard/session.hpp"
#include "server/dashboard/shared_cache.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

constexpr TimePoint start(days(20'000));

TEST(Sessions, AnOwnersEndsAfterThirtyDaysAndAReadersDoesNot) {
  const SessionKey key{"token", "http://127.0.0.1:1"};
  const std::string owner = make_session(key, Role::owner, start);
  EXPECT_EQ(role_of_session(key, owner, start + days(29)), Role::owner);
  EXPECT_EQ(role_of_session(key, owner, start + days(30)), std::nullopt);
  EXPECT_EQ(role_of_session(key, make_session(key, Role::reader, start), start + days(3000)), Role::reader);
}

TEST(OneTimeCodes, AreGoodOnceAndOnlyWithinTheirLifetime) {
  OneTimeCodes<int> codes(15min);
  const std::string first = codes.issue(1, start);
  const std::string second = codes.issue(2, start);
  EXPECT_EQ(codes.redeem(first, start + 14min), 1);
  EXPECT_EQ(codes.redeem(first, start + 14min), std::nullopt);
  EXPECT_EQ(codes.redeem(second, start + 15min), std::nullopt);
}

TEST(OneTimeCodes, TheOldestGiveWayToAFlood) {
  OneTimeCodes<int> codes(15min);
  const std::string oldest = codes.issue(0, start);
  std::string newest;
  for (int value = 1; value <= 1000; ++value) newest = codes.issue(value, start);
  EXPECT_EQ(codes.redeem(oldest, start), std::nullopt);
  EXPECT_EQ(codes.redeem(newest, start), 1000);
}

TEST(SharedCache, MakesAValueOnceAndDropsTheOneAskedForLongestAgo) {
  SharedCache<int> memo(2);
  int made = 0;
  const auto get = [&](const char* key) { return *memo.get(key, Keep::for_good, [&] { return ++made; }); };
  EXPECT_EQ(get("a"), 1);
  EXPECT_EQ(get("b"), 2);
  EXPECT_EQ(get("a"), 1);
  EXPECT_EQ(get("c"), 3);
  EXPECT_EQ(get("a"), 1);
  EXPECT_EQ(get("b"), 4);
}

TEST(SharedCache, KeepsNoFailure) {
  SharedCache<int> memo(1);
  EXPECT_THROW(memo.get("a", Keep::for_good, []() -> int { throw std::runtime_error("no"); }), std::runtime_error);
  EXPECT_EQ(*memo.get("a", Keep::for_good, [] { return 7; }), 7);
}

}  // namespace
}  // namespace promptherd
