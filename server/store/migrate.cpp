#include "server/store/migrate.hpp"

#include <array>

#include "common/base/error.hpp"

namespace promptherd {
namespace {

constexpr std::array migrations = {
#include "migrations.inc"
};

}  // namespace

int database_format() { return static_cast<int>(migrations.size()); }

void migrate(Database& db) {
  const std::int64_t found = db.integer("PRAGMA user_version").value_or(0);
  if (found > database_format()) {
    refuse("{} has format {}, and this release knows formats up to {}. Use the newer promptherd that wrote it.",
           db.file().string(), found, database_format());
  }
  db.run("PRAGMA journal_mode = WAL");
  for (auto applied = static_cast<std::size_t>(found); applied < migrations.size(); ++applied) {
    db.run_script(fmt::format("BEGIN; {}; PRAGMA user_version = {}; COMMIT", migrations.at(applied), applied + 1));
  }
}

}  // namespace promptherd
