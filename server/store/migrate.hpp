#pragma once

#include <span>

#include "server/store/database.hpp"

namespace promptherd {

// The files of migrations/, in order.
std::span<const char* const> all_migrations();

// Applies those that the database has not seen, each in one transaction with its number. One from a newer release is
// refused untouched.
void migrate(Database& db, std::span<const char* const> migrations = all_migrations());

// Replaces a database file of an earlier format with a migrated copy, and returns `file`. The database as it was stays
// beside it, as FILE.format-N.
fs::path upgrade(const fs::path& file, std::span<const char* const> migrations = all_migrations());

}  // namespace promptherd
