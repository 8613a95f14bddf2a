// A campaign as the API shows it.
#pragma once

#include "server/api/routes.hpp"
#include "server/campaigns/campaign.hpp"

namespace promptherd::api {

Json view_counts(const Counts& counts);
Json view_campaign(Services& services, Database& db, const Campaign& campaign);
http::Response campaign_response(Services& services, CampaignId id, int status = 200);

}  // namespace promptherd::api
