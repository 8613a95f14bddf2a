#pragma once

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// What it took to get a campaign's results, with what its predecessors took if it has some of theirs:
// {gpu_hours: {allocated, computing}, computing_seconds, joules, software: {NAME: [versions]}, gpus: [names]}.
Json view_expenses(Database& db, const Campaign& campaign);

}  // namespace promptherd
