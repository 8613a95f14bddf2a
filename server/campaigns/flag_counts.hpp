#pragma once

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

// For results with that set of flags that have come or, if `change` is negative, gone.
void count_flags(Database& db, CampaignId campaign, std::int64_t flags, std::int64_t change);

// How many results have each flag, by name.
Json view_flag_counts(Database& db, CampaignId campaign);

}  // namespace promptherd
