// What must hold of the database. Each function returns the first breach, or nothing.
#pragma once

#include <map>
#include <string>

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd::sim {

// After every step. `seen` keeps the results so far, which may never change or go.
std::string check_safety(Database& db, std::map<std::pair<CampaignId, std::int64_t>, std::string>& seen);

// Once everything has finished.
std::string check_outcomes(Database& db);

}  // namespace promptherd::sim
