#include "worker/runners/scratch.hpp"

#include <fcntl.h>

#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

class ScratchTest : public ::testing::Test {
 protected:
  fs::path next() {
    EXPECT_TRUE(scratch.prepare());
    return folder / scratch.take_id();
  }

  TemporaryFolder folder;
  Scratch scratch{folder.path()};
};

TEST_F(ScratchTest, an_untouched_folder_serves_again_under_a_new_name) {
  const fs::path first = next();
  const File held(first, O_RDONLY);
  scratch.discard(first);
  EXPECT_TRUE(fs::equivalent(next(), "/proc/self/fd/" + std::to_string(held.descriptor())));
  EXPECT_FALSE(fs::exists(first));
}

TEST_F(ScratchTest, an_attempt_never_finds_what_another_left_before_or_after_its_reply) {
  const fs::path early = next();
  const fs::path late = next();
  write_file(early / "left", "x");
  scratch.discard(early);
  EXPECT_FALSE(fs::exists(early));
  scratch.discard(late);
  write_file(late / "left", "x");
  EXPECT_TRUE(fs::is_empty(next()));
  EXPECT_FALSE(fs::exists(late));
}

}  // namespace
}  // namespace promptherd::worker
