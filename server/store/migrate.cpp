#include "server/store/migrate.hpp"

#include <array>

#include <fcntl.h>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr std::array embedded = {
#include "migrations.inc"
};

}  // namespace

void migrate(Database& db) { migrate(db, embedded); }

void migrate(Database& db, std::span<const char* const> migrations) {
  const std::int64_t found = db.integer("PRAGMA user_version").value_or(0);
  if (found > std::ssize(migrations)) {
    refuse("{} has format {}, and this release knows formats up to {}. Use the newer promptherd that wrote it.",
           db.file().string(), found, std::ssize(migrations));
  }
  if (found > 0 && found < std::ssize(migrations)) {
    const std::string copy = fmt::format("{}.format-{}", db.file().string(), found);
    remove_quietly(copy);
    db.run("VACUUM INTO ?1", {copy});
    File(copy, O_RDONLY).sync();
  }
  db.run("PRAGMA journal_mode = WAL");
  for (auto applied = static_cast<std::size_t>(found); applied < migrations.size(); ++applied) {
    db.run_script(fmt::format("BEGIN; {}; PRAGMA user_version = {}; COMMIT", migrations[applied], applied + 1));
  }
}

}  // namespace promptherd
