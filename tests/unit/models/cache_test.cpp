#include <future>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "tests/unit/models/fixture.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

class Cache : public PullTest {
 protected:
  // Leaves a file as Python's client does.
  void fetch_as_python(const std::string& path) {
    const fs::path snapshot = repository / "snapshots" / commit;
    put(blob(path), files.at(path));
    put(repository / "refs/main", commit);
    make_folders(snapshot);
    fs::create_symlink("../../blobs" / blob(path).filename(), snapshot / path);
  }

  // Dates everything in the past, and returns whether `action` changes a date. Unlike permissions, this binds root.
  bool writes_to_cache(const std::function<void()>& action) {
    const auto past = std::chrono::floor<std::chrono::hours>(fs::file_time_type::clock::now()) - 24h;
    std::vector<fs::path> paths{cache};
    paths.insert(paths.end(), fs::recursive_directory_iterator(cache), {});
    for (const fs::path& path : paths) fs::last_write_time(path, past);
    action();
    return std::ranges::any_of(paths, [&](const fs::path& path) { return fs::last_write_time(path) != past; });
  }
};

TEST_F(Cache, has_pythons_layout) {
  const Snapshot snapshot = pull();
  EXPECT_EQ(snapshot.revision, commit);
  EXPECT_EQ(snapshot.folder, repository / "snapshots" / commit);
  EXPECT_EQ(contents(snapshot.folder), files);
  EXPECT_EQ(read_file(repository / "refs/main"), commit);
  // What `git hash-object` prints for "hello\n".
  EXPECT_EQ(fs::read_symlink(snapshot.folder / "config.json"), "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a");
  EXPECT_THAT(contents(repository / "blobs"), SizeIs(files.size()));
}

TEST_F(Cache, modes_follow_the_umask_except_for_locks) {
  const mode_t before = umask(0027);
  const Snapshot snapshot = pull();
  umask(before);
  const auto mode = [](const fs::path& path) { return static_cast<int>(fs::status(path).permissions()) & 0777; };
  EXPECT_EQ(mode(snapshot.folder), 0750);
  EXPECT_EQ(mode(blob("config.json")), 0640);
  EXPECT_EQ(mode(repository / "refs/main"), 0640);
  EXPECT_EQ(mode(cache / ".locks/models--org--model" / (blob("config.json").filename().string() + ".lock")), 0664);
}

TEST_F(Cache, a_branch_or_commit_follows_the_at_sign) {
  files["config.json"] = "newer";
  const std::string newer = hub.publish(files, "refs/pr/3");
  EXPECT_EQ(pull("org/model@refs/pr/3").revision, newer);
  EXPECT_EQ(pull("org/model@" + commit).revision, commit);
  EXPECT_EQ(contents(repository / "refs"), (Files{{"refs/pr/3", newer}}));
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(pull("org/model@" + commit).revision, commit);
}

TEST_F(Cache, a_new_commit_fetches_only_what_changed) {
  pull();
  files["config.json"] = "newer";
  const std::string newer = hub.publish(files);
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_EQ(read_file(repository / "refs/main"), newer);
  EXPECT_THAT(hub.requests("/resolve/" + newer), SizeIs(1));
}

TEST_F(Cache, a_broken_update_leaves_the_older_snapshot_in_use) {
  pull();
  files["model.safetensors"] = "newer";
  hub.publish(files);
  hub.twist("model.safetensors", {.status = 503});
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("503"));
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(pull().revision, commit);
}

TEST_F(Cache, a_snapshot_that_python_began_is_completed) {
  fetch_as_python("config.json");
  fetch_as_python("model.safetensors");
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(hub.requests("/resolve/"), SizeIs(2));
}

TEST_F(Cache, pythons_listing_shows_that_a_chat_template_is_missing) {
  for (const char* path : {"config.json", "tokenizer.json", "model.safetensors"}) fetch_as_python(path);
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(pull().revision, commit);
  put(repository / "trees" / (commit + ".json"),
      R"({"files": {"config.json": {}, "tokenizer.json": {}, "model.safetensors": {}, "chat_template.jinja": {}}})");
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("not whole"));
}

TEST_F(Cache, a_lost_or_cut_blob_is_fetched_again) {
  pull();
  fs::remove(blob("config.json"));
  fs::resize_file(blob("model.safetensors"), 10);
  EXPECT_EQ(contents(pull().folder), files);
}

TEST_F(Cache, a_whole_model_needs_no_write) {
  pull();
  EXPECT_FALSE(writes_to_cache([&] { pull(); }));
  hub.twist("", {.status = 503});
  EXPECT_FALSE(writes_to_cache([&] { pull(); }));
}

TEST_F(Cache, a_whole_model_is_used_after_one_failure_or_refusal) {
  pull();
  for (const int status : {503, 401, 404}) {
    const std::size_t before = hub.requests().size();
    hub.twist("", {.status = status}, 1);
    EXPECT_EQ(pull().revision, commit);
    EXPECT_THAT(hub.requests(), SizeIs(before + 1));
  }
}

TEST_F(Cache, offline_mode_asks_nothing) {
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_THAT(failure(ErrorKind::bad_input),
              AllOf(HasSubstr("HF_HUB_OFFLINE"), HasSubstr("promptherd pull org/model")));
  for (const auto& file : files) fetch_as_python(file.first);
  EXPECT_EQ(pull().revision, commit);
  EXPECT_THAT(hub.requests(), IsEmpty());
}

TEST_F(Cache, a_model_can_be_refused_before_its_weights_and_when_cached) {
  const PullHooks refusing{
      .before_weights = [](const fs::path& folder) { refuse("no {}", read_file(folder / "tokenizer.json")); }};
  hooks = refusing;
  EXPECT_EQ(failure(ErrorKind::bad_input), "no tokens");
  EXPECT_THAT(hub.requests("model.safetensors"), IsEmpty());
  hooks = {};
  pull();
  hooks = refusing;
  EXPECT_EQ(failure(ErrorKind::bad_input), "no tokens");
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(failure(ErrorKind::bad_input), "no tokens");
}

TEST_F(Cache, waits_for_pythons_lock_and_takes_its_download) {
  const fs::path path = cache / ".locks/models--org--model" / (blob("model.safetensors").filename().string() + ".lock");
  put(path, "");
  const File lock(path, O_RDWR);
  ASSERT_EQ(flock(lock.descriptor(), LOCK_EX), 0);
  int polls = -1;
  hooks.before_weights = [&](const fs::path&) { polls = 0; };
  hooks.cancelled = [&] {
    if (polls >= 0) ++polls;
    if (polls == 2) {
      put(blob("model.safetensors"), weights);
      flock(lock.descriptor(), LOCK_UN);
    }
    return false;
  };
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(hub.requests("model.safetensors"), IsEmpty());
}

TEST_F(Cache, pulls_at_the_same_time_fetch_each_file_once) {
  std::vector<std::future<Snapshot>> pulls(4);
  for (auto& result : pulls) result = std::async(std::launch::async, [&] { return pull(); });
  for (auto& result : pulls) EXPECT_EQ(contents(result.get().folder), files);
  EXPECT_THAT(hub.requests("/resolve/"), SizeIs(files.size()));
}

TEST_F(Cache, a_folder_that_cannot_be_made_is_a_storage_error) {
  put(cache, "a file is in the way");
  EXPECT_THAT(failure(ErrorKind::storage), AllOf(HasSubstr(cache.string()), HasSubstr("HF_HUB_CACHE")));
}

}  // namespace
}  // namespace promptherd
