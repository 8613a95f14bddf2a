// From what the user typed to a campaign. A `word` is an id (c3, or 3) or a name; an id wins.
#pragma once

#include <optional>
#include <string>

#include "cli/campaigns/campaign.hpp"
#include "cli/link/api.hpp"

namespace promptherd::cli {

// For commands that only look: the newest of that name, or the newest of all if `word` is empty.
Campaign campaign_to_read(Connection& connection, const std::string& word);

// Refuses a name that several campaigns share.
Campaign campaign_to_change(Connection& connection, const std::string& word);

std::optional<Campaign> campaign_with_key(Connection& connection, const std::string& idempotency_key);

// As it is now. Of one that has ended, the server looks for lost files first.
Campaign refreshed(Connection& connection, const Campaign& campaign);

}  // namespace promptherd::cli
