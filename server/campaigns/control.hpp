// What people do to a campaign. Each throws not_found for an unknown one, and can be repeated safely.
#pragma once

#include <string>
#include <vector>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// Workers hear of it at their next call, finish what is in flight and give back the rest.
void pause_campaign(Database& db, CampaignId id);

// Also forgets the engine's failures to load and its excluded hosts, and moves it to `pools` unless that is empty.
void resume_campaign(Database& db, CampaignId id, const std::vector<std::string>& pools);

void cancel_campaign(Database& db, CampaignId id, TimePoint now);

// Failed and cancelled prompts wait again, with a fresh allowance of attempts.
void retry_campaign(Database& db, CampaignId id);

// The caller removes its files once this is committed.
void delete_campaign(Database& db, CampaignId id);

}  // namespace promptherd
