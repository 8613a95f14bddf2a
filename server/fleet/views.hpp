// Pools, jobs and workers as the API shows them. Lists have the newest first, and an empty filter takes all.
#pragma once

#include "server/fleet/fleet.hpp"
#include "server/store/page.hpp"

namespace promptherd {

Json view_pool(Database& db, const Fleet& fleet, const Pool& pool, bool is_default);

// Throws not_found.
Json view_job(Database& db, JobId id);

Page list_jobs(Database& db, PageRange range, const std::string& state, const std::string& pool,
               std::optional<CampaignId> campaign);

Page list_workers(Database& db, PageRange range, const std::string& state);

}  // namespace promptherd
