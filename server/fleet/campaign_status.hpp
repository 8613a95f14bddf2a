// A campaign's state, and why it is not getting on.
#pragma once

#include <string>

#include "server/campaigns/campaign.hpp"
#include "server/fleet/fleet.hpp"

namespace promptherd {

struct CampaignStatus {
  std::string_view state;               // active, blocked, paused, done, failed or cancelled.
  std::string waiting{};                // Empty while prompts are being computed, and once it has ended.
  std::optional<TimePoint> next_try{};  // After a failure.
  std::string block_reason{};           // Why it is blocked, or was when it was paused.
};

CampaignStatus status_of(Database& db, const Campaign& campaign, const Config& config, const Fleet& fleet);

// A pause that was asked for. A campaign that is blocked keeps the reason for as long as the pause lasts.
void pause_keeping_block(Database& db, CampaignId id, const Config& config, const Fleet& fleet);

}  // namespace promptherd
