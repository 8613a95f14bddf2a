#pragma once

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// What the whole campaign takes, going by the prompts of its pilot that have ended. Each figure is {estimate, low,
// high}, for 95 % confidence. At most `most_workers` can work on it at once. Throws conflict if there is nothing to go
// by.
Json forecast(Database& db, const Campaign& campaign, std::int64_t most_workers);

}  // namespace promptherd
