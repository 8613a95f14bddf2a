// The rules that keep one folder to one campaign.
#pragma once

#include "server/cli/campaigns/campaign.hpp"
#include "server/cli/campaigns/prompt_file.hpp"
#include "server/cli/results/out_folder.hpp"

namespace promptherd::cli {

// For `run`. Returns the marker that an earlier run of the same campaign left, or writes a new one.
// Refuses a folder that belongs to another campaign, and names what differs.
Marker claim_for_run(Connection& connection, const OutFolder& folder, const Json& submission,
                     const PromptFile& prompts);

// For `export`. Refuses a folder that belongs to another campaign.
void claim_for_export(Connection& connection, const OutFolder& folder, const Campaign& campaign);

// Writes `marker` with the campaign's identity in it.
void record_campaign(const OutFolder& folder, Marker marker, const Campaign& campaign);

}  // namespace promptherd::cli
