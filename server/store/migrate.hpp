#pragma once

#include "server/store/database.hpp"

namespace promptherd {

// Applies the files of migrations/ that the database has not seen, each in one transaction with its number.
// A database from a newer release is refused untouched.
void migrate(Database& db);

// The number of the last migration.
int database_format();

}  // namespace promptherd
