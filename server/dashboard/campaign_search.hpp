// Finding, counting and relating campaigns, however many there are.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/fleet/campaign_status.hpp"

namespace promptherd {

struct CampaignSearch {
  bool admits(Database& db, const Campaign& campaign) const;

  std::function<CampaignStatus(Database&, const Campaign&)> status;
  std::string state{};
  std::string text{};          // Each of its words is in the id, the name or the engine, in any case.
  bool only_troubled = false;  // Those with failed prompts, a block or an excluded host.
  bool read_only = false;      // Then what is hidden from that token is not searched either.
};

// The sums of the campaigns that it admits: a Totals of the API.
Json total_campaigns(Database& db, const CampaignSearch& search);

// The campaign, those whose results lead to it, and those that are made of its own, oldest first. A later stage that
// was updated gives way to its successor.
std::vector<CampaignId> stages_of(Database& db, CampaignId id);

}  // namespace promptherd
