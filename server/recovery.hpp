// What a server does first with a home that people may have copied, or whose database they may have replaced.
#pragma once

#include "common/wire/home.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Refuses a home that has results and no database. Returns the database's path.
fs::path expect_database(const Home& home);

// Makes a copy a home of its own, and sets aside the campaigns and jobs that the database does not know. Their ids are
// not given again.
void recover(const Home& home, Store& store);

}  // namespace promptherd
