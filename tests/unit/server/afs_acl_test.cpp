#include "server/store/afs_acl.hpp"

#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

AfsAccess access_under(const std::string& entries) {
  return read_afs_acl("Access list for /afs/example.org/user/a b is\nNormal rights:\n" + entries, "ann")
      .value_or(AfsAccess{.owner = "no list", .others = {}});
}

TEST(AfsAcl, AdministratorsAndThoseWhoOnlyListNamesAreLetBe) {
  const AfsAccess access = access_under("  system:administrators rlidwka\n  system:anyuser l\n  ann rlidwka\n");
  EXPECT_EQ(access.owner, "ann");
  EXPECT_THAT(access.others, ElementsAre());
}

TEST(AfsAcl, ReadingAndEveryWayOfWritingCount) {
  EXPECT_THAT(access_under("  ann rlidwka\n  ann:friends rl\n  bob li\n  carl la\n  dora lkAB\n").others,
              ElementsAre("ann:friends rl", "bob li", "carl la"));
}

TEST(AfsAcl, ANegativeRightCancelsOnlyThatOfTheSameName) {
  EXPECT_THAT(
      access_under("  ann rlidwka\n  bob rl\n  system:authuser rl\nNegative rights:\n  bob r\n  eve rl\n").others,
      ElementsAre("system:authuser rl"));
}

TEST(AfsAcl, TheOwnerMayHaveAnotherNameInTheCell) {
  EXPECT_EQ(access_under("  system:administrators rlidwka\n  asmith rlidwka\n").owner, "asmith");
  EXPECT_THAT(access_under("  asmith rlidwka\n  bob rlidwka\n").others, ElementsAre("asmith rlidwka", "bob rlidwka"));
  EXPECT_FALSE(read_afs_acl("usage: fs FILE\n", "ann"));
}

}  // namespace
}  // namespace promptherd
