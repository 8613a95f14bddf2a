#include "worker/runners/reply_files.hpp"

#include <sys/stat.h>

#include "tests/unit/support.hpp"

namespace promptherd::worker {
namespace {

class ReplyFiles : public ::testing::Test {
 protected:
  ReplyFiles() {
    make_folders(folder / "sub");
    write_file(folder / "a.png", "four");
    write_file(folder / "sub/b.png", "");
    write_file(folder / "sub/a.png", "");
    write_file(root / "outside", "");
  }

  std::string refusal(const std::vector<std::string>& names) const {
    AttemptOutput output{.folder = folder};
    return error_of([&] { attach_files(output, names); });
  }

  TemporaryFolder root;
  fs::path folder = fs::canonical(root.path()) / "dir";
};

TEST_F(ReplyFiles, are_named_by_relative_or_absolute_path_and_keep_the_last_part) {
  AttemptOutput output{.folder = folder};
  attach_files(output, {folder / "a.png", "./sub/b.png"});
  EXPECT_THAT(output.paths, ElementsAre(folder / "a.png", folder / "sub/b.png"));
  EXPECT_EQ(output.report.result.files.at(0).size, 4);
  EXPECT_EQ(output.report.result.files.at(1).name, "b.png");
}

TEST_F(ReplyFiles, cannot_leave_the_folder) {
  fs::create_symlink(root / "outside", folder / "link");
  fs::create_directory_symlink(root.path(), folder / "up");
  EXPECT_THAT(refusal({"../outside"}), HasSubstr("is outside"));
  EXPECT_THAT(refusal({root / "outside"}), HasSubstr("is outside"));
  EXPECT_THAT(refusal({"link"}), HasSubstr("through a link"));
  EXPECT_THAT(refusal({"up/outside"}), HasSubstr("through a link"));
}

TEST_F(ReplyFiles, must_be_plain_files_with_plain_and_distinct_names) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(refusal({"missing"}), HasSubstr("is not in its 'dir'"));
  for (const char* name : {"pipe", "sub", ""}) EXPECT_THAT(refusal({name}), HasSubstr("not a plain file"));
  EXPECT_THAT(refusal({std::string("a.png\0x", 7)}), HasSubstr("control character"));
  EXPECT_THAT(refusal({std::string(201, 'x')}), HasSubstr("Shorten it"));
  EXPECT_THAT(refusal({"a.png", "sub/a.png"}), HasSubstr("same name"));
  EXPECT_THAT(refusal(std::vector<std::string>(1001, "a.png")), HasSubstr("1001 files"));
}

}  // namespace
}  // namespace promptherd::worker
