// What people do to a campaign. Each throws not_found for an unknown one, and can be repeated safely.
#pragma once

#include <string>
#include <vector>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// Workers hear of it at their next call, finish what is in flight and give back the rest. `reason` is empty for a
// person. `block_reason` is what blocks it now, if anything does.
void pause_campaign(Database& db, CampaignId id, std::string_view reason = {}, std::string_view block_reason = {});

// Ends a pause that has that reason.
void lift_pause(Database& db, CampaignId id, std::string_view reason);

// Empty for none. It holds from the workers' next calls.
void set_budget(Database& db, CampaignId id, std::optional<double> max_gpu_hours);

// Forgets the engine's failures to load, and its excluded hosts.
void forgive_failures(Database& db, CampaignId id);

// Also does that, ends a pilot, and moves it to `pools` unless that is empty. Refuses one that has spent its budget.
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
