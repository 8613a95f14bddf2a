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

// This and the next take the prompts from `first` up to `end`; stepwise.hpp goes through a whole campaign.
void cancel_waiting_prompts(Database& db, CampaignId id, std::int64_t first, std::int64_t end);

// Failed and cancelled prompts wait again, with a fresh allowance of attempts. Those refused at submission stay failed.
void retry_prompts(Database& db, CampaignId id, std::int64_t first, std::int64_t end);

// Records the decision, and makes its rows leftovers. The caller then removes its files, and last those rows.
void delete_campaign(Database& db, CampaignId id);
bool was_deleted(Database& db, CampaignId id);  // For as long as it has leftovers.

// Those of the last `count` prompts. Returns whether there are more.
bool remove_leftovers(Database& db, CampaignId id, std::int64_t count);

}  // namespace promptherd
