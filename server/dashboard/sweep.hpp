#pragma once

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

// {parameters, repeat, variations}: the names that were swept, how often each combination of values runs, and how many
// prompts in a row are made of one. Without a sweep there are no parameters.
Json view_sweep(Database& db, CampaignId campaign);

}  // namespace promptherd
