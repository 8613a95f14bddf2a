#include "server/http/connection_limit.hpp"

#include <deque>
#include <vector>

#include <gmock/gmock.h>

namespace promptherd::http {
namespace {

class CrowdTest : public testing::Test {
 protected:
  ConnectionLimit::Slot& arrive() {
    return slots.emplace_back(limit, [this, number = arrivals++] { closed.push_back(number); });
  }

  ConnectionLimit limit{16};
  int arrivals = 0;
  std::vector<int> closed;
  std::deque<ConnectionLimit::Slot> slots;
};

TEST_F(CrowdTest, TheOldestStrangerGivesWayAndAKnownClientNever) {
  ASSERT_TRUE(arrive().make_known());
  for (int i = 0; i < 17; ++i) arrive();
  EXPECT_THAT(closed, testing::ElementsAre(1, 2));
}

TEST_F(CrowdTest, KnownClientsLeaveRoomToTellANewcomerAndFreeTheirPlace) {
  for (int i = 0; i < 14; ++i) ASSERT_TRUE(arrive().make_known());
  EXPECT_FALSE(arrive().make_known());
  slots.pop_front();
  EXPECT_TRUE(slots.back().make_known());
  EXPECT_THAT(closed, testing::IsEmpty());
}

}  // namespace
}  // namespace promptherd::http
