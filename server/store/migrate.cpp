#include "server/store/migrate.hpp"

#include <array>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "server/store/set_aside.hpp"

namespace promptherd {
namespace {

// The first file makes the format 7.
constexpr std::int64_t first_format = 7;
constexpr std::array embedded = {
#include "migrations.inc"
};

std::int64_t newest_format(std::span<const char* const> migrations) {
  return first_format + std::ssize(migrations) - 1;
}

}  // namespace

std::span<const char* const> all_migrations() { return embedded; }

void migrate(Database& db, std::span<const char* const> migrations) {
  const std::int64_t found = db.integer("PRAGMA user_version").value_or(0);
  if (found > newest_format(migrations)) {
    refuse("{} has format {}, and this release knows formats up to {}. Use the newer promptherd that wrote it.",
           db.file().string(), found, newest_format(migrations));
  }
  if (found != 0 && found < first_format)
    refuse("{} has format {}, which no release has written. Pass another --home.", db.file().string(), found);
  if (found == 0) db.run("PRAGMA auto_vacuum = INCREMENTAL");  // Lets Store::shrink give space back.
  db.run("PRAGMA journal_mode = WAL");
  for (std::int64_t format = std::max(found + 1, first_format); format <= newest_format(migrations); ++format) {
    const char* sql = migrations[static_cast<std::size_t>(format - first_format)];
    db.run_script(fmt::format("BEGIN; {}; PRAGMA user_version = {}; COMMIT", sql, format));
  }
}

fs::path upgrade(const fs::path& file, std::span<const char* const> migrations) {
  const fs::path copy = file.string() + ".upgrading";
  const auto remove_copy = [&] {
    for (const char* ending : {"", "-wal"}) remove_quietly(copy.string() + ending);
  };
  const ScopeExit clean_up(remove_copy);
  std::int64_t found = 0;
  {
    Database earlier(file);
    found = earlier.integer("PRAGMA user_version").value_or(0);
    if (found < first_format || found >= newest_format(migrations)) return file;
    remove_copy();
    // Leaving WAL mode empties the log into the file. A log that stayed would be taken for the copy's.
    earlier.run_script("PRAGMA journal_mode = DELETE; PRAGMA auto_vacuum = INCREMENTAL");
    earlier.run("VACUUM INTO ?1", {copy.string()});
  }
  {
    Database db(copy);
    migrate(db, migrations);
    db.run("PRAGMA journal_mode = DELETE");
  }
  File(copy, O_RDONLY).sync();
  const fs::path kept = free_path(fmt::format("{}.format-{}", file.string(), found));
  if (link(file.c_str(), kept.c_str()) != 0) fs::copy_file(file, kept);
  if (rename(copy.c_str(), file.c_str()) != 0) fail_on_file("replace", file);
  File(file.parent_path(), O_RDONLY).sync();
  return file;
}

}  // namespace promptherd
