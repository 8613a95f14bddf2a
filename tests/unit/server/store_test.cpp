#include "server/store/store.hpp"

#include "common/base/error.hpp"
#include "common/system/folders.hpp"
#include "server/store/home_lock.hpp"
#include "server/store/migrate.hpp"
#include "server/store/result_files.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

std::int64_t count_settings(Store& store) {
  return store.read([](Database& db) { return db.integer("SELECT count(*) FROM settings").value_or(-1); });
}

TEST(Store, AChangeThatThrowsLeavesNoTraceAndSparesThoseCommittedWithIt) {
  const TemporaryFolder folder;
  Store store(folder / "db");
  std::vector<std::jthread> threads;
  threads.reserve(40);
  for (int n = 0; n < 40; ++n) {
    threads.emplace_back([&store, n] {
      const std::string error = error_of([&] {
        store.write([&](Database& db) {
          db.run("INSERT INTO settings VALUES (?1, '')", {std::to_string(n)});
          if (n % 2 == 1) refuse("odd");
        });
      });
      EXPECT_EQ(error, n % 2 == 1 ? "odd" : "no error");
    });
  }
  threads.clear();
  EXPECT_EQ(count_settings(store), 20);
}

TEST(Store, CommitsAreSyncedAndUseNoSharedMemory) {
  const TemporaryFolder folder;
  {
    Store store(folder / "db");
    EXPECT_EQ(store.setting("id", "first"), "first");
    EXPECT_EQ(store.write([](Database& db) { return db.integer("PRAGMA synchronous"); }), 2);
    EXPECT_TRUE(fs::exists(folder / "db-wal"));
    EXPECT_FALSE(fs::exists(folder / "db-shm"));
  }
  EXPECT_EQ(Store(folder / "db").setting("id", "second"), "first");
}

TEST(Store, AFullDatabaseIsAStorageErrorAndRecovers) {
  const TemporaryFolder folder;
  Store store(folder / "db");
  store.write([](Database& db) { db.run("PRAGMA max_page_count = 1"); });
  EXPECT_THAT(error_of([&] { store.change_setting("large", std::string(100'000, 'x')); }), HasSubstr("free space"));
  store.write([](Database& db) { db.run("PRAGMA max_page_count = 100000"); });
  store.change_setting("large", std::string(100'000, 'x'));
  EXPECT_EQ(count_settings(store), 1);
}

TEST(Migrate, AFailedMigrationChangesNothingAndTheOldDatabaseIsKept) {
  const TemporaryFolder folder;
  std::array migrations = {"CREATE TABLE a (x); INSERT INTO a VALUES (1)", "UPDATE a SET x = 2; NONSENSE"};
  const auto open = [&](const char* name, std::size_t count) {
    Database db(upgrade(folder / name, std::span(migrations).first(count)));
    migrate(db, std::span(migrations).first(count));
    return db.integer("SELECT x FROM a");
  };
  EXPECT_EQ(open("db", 1), 1);
  EXPECT_THROW(open("db", 2), std::logic_error);
  EXPECT_EQ(open("db", 1), 1);
  EXPECT_THAT(entries_of(folder.path()), ElementsAre(folder / "db"));
  write_file(folder / "db.format-7", "kept at an earlier upgrade");
  migrations[1] = "UPDATE a SET x = 2";
  EXPECT_EQ(open("db", 2), 2);
  EXPECT_EQ(open("db.format-7.2", 1), 1);
  EXPECT_EQ(read_file(folder / "db.format-7"), "kept at an earlier upgrade");
}

TEST(HomeLock, ALiveServerOnAnotherHostKeepsItsHomeAndADeadOneLosesIt) {
  const TemporaryFolder folder;
  const Home home{folder.path()};
  home.write_record({.url = "http://127.0.0.1:1", .host = "login2", .pid = 5});
  EXPECT_THAT(error_of([&] { const HomeLock lock(home); }), HasSubstr("process 5 on login2"));
  fs::last_write_time(home.server_file(), fs::file_time_type::clock::now() - std::chrono::minutes(5));
  HomeLock lock(home);
  lock.publish({.host = "login1", .pid = 6});
  EXPECT_TRUE(lock.renew());
  home.write_record({.host = "login2", .pid = 7});
  EXPECT_FALSE(lock.renew());
}

TEST(ResultFiles, AFileWithTheWrongChecksumIsNotKept) {
  const TemporaryFolder folder;
  const fs::path path = ResultFiles(folder.path()).path_of(1, 0, sha256("right"));
  EXPECT_THAT(error_of([&] {
                IncomingFile file(path, sha256("right"));
                file.write("wrong");
                file.commit();
              }),
              HasSubstr("checksum"));
  EXPECT_TRUE(fs::is_empty(path.parent_path()));
  EXPECT_THAT(error_of([&] { ResultFiles(folder.path()).path_of(1, 0, "../x"); }), HasSubstr("hexadecimal"));
}

}  // namespace
}  // namespace promptherd
