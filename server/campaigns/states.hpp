#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// The index of the first prompt from `first` on that is in this state. It takes no longer in a large campaign.
std::optional<std::int64_t> next_prompt_in(Database& db, CampaignId campaign, std::string_view state,
                                           std::int64_t first);

// The index of the prompt whose result arrived last.
std::optional<std::int64_t> newest_result(Database& db, CampaignId campaign);

// The same for a chunk that has such a prompt.
std::optional<std::int64_t> next_chunk_with(Database& db, CampaignId campaign, std::string_view state,
                                            std::int64_t first);

}  // namespace promptherd
