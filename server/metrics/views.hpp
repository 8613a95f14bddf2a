// The figures of docs/metrics.md, as the API gives them. What is unknown is null.
#pragma once

#include "common/wire/ids.hpp"
#include "server/store/database.hpp"

namespace promptherd {

Json view_campaign_energy(Database& db, CampaignId campaign);
Json view_chunk_energy(Database& db, CampaignId campaign, std::int64_t chunk);

// The members `time`, `energy`, `engine`, `gpus` and `metrics_notice`, for a row of the table of jobs.
Json view_job_usage(Database& db, const Rows& job, TimePoint now);

Json view_job_series(Database& db, JobId job);

}  // namespace promptherd
