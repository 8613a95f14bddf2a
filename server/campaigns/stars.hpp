// The prompts whose results a person has picked. An update's successor has the stars of the results that it keeps.
#pragma once

#include <cstdint>
#include <vector>

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

// It can be repeated. The prompt must exist.
void set_star(Database& db, CampaignId campaign, std::int64_t index, bool is_starred);

// Up to `limit` indices from `first` on, in order.
std::vector<std::int64_t> list_stars(Database& db, CampaignId campaign, std::int64_t first, std::int64_t limit);

}  // namespace promptherd
