// A campaign as the API shows it.
#pragma once

#include "server/api/routes.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/dashboard/campaign_search.hpp"

namespace promptherd::api {

Json view_campaign(Services& services, Database& db, const Campaign& campaign);
Json view_campaign(Services& services, CampaignId id);

// A search that admits every campaign, to be narrowed.
CampaignSearch all_campaigns(Services& services);

inline Response campaign_response(Services& services, CampaignId id) {
  return http::json_response(view_campaign(services, id));
}

}  // namespace promptherd::api
