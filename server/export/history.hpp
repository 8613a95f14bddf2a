// What has happened to the prompts and chunks of a campaign, as the API shows it.
#pragma once

#include "common/wire/ids.hpp"
#include "server/store/page.hpp"

namespace promptherd {

// A result with its request and its attempts. Null if there is no such prompt.
Json view_prompt(Database& db, CampaignId id, std::int64_t index);

// An empty `state` takes all.
Page list_chunks(Database& db, CampaignId id, PageRange range, const std::string& state);

}  // namespace promptherd
