#pragma once

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// What a form needs to run the campaign again: {fields, input}. `fields` are those of a submission that gives the same
// engine and settings. They have the prompts only if it is chained, as `from` and its options, and never its hooks or
// its pilot. `input` is the manifest's.
Json view_resubmission(Database& db, CampaignId id);

}  // namespace promptherd
