#pragma once

#include <span>

#include "server/store/database.hpp"

namespace promptherd {

// Applies the files of migrations/ that the database has not seen, each in one transaction with its number.
// The database as it was stays beside it, as FILE.format-N. One from a newer release is refused untouched.
void migrate(Database& db);

// The same with other migrations.
void migrate(Database& db, std::span<const char* const> migrations);

}  // namespace promptherd
