// The rules that keep one folder to one campaign.
#pragma once

#include "cli/campaigns/campaign.hpp"
#include "cli/campaigns/prompt_file.hpp"
#include "cli/results/out_folder.hpp"

namespace promptherd::cli {

// For `run`, which holds the folder's lock until its campaign is recorded. Returns the marker that an earlier run of
// the same campaign left, or writes a new one. Refuses a folder that belongs to another campaign, and names what
// differs.
Marker claim_for_run(Connection& connection, const OutFolder& folder, const Json& submission,
                     const PromptFile& prompts);

// Puts the campaign's identity into `marker`, and writes it. Where locks do not work, another run may have taken the
// folder meanwhile, and this one is then refused.
void record_campaign(const OutFolder& folder, Marker& marker, const Campaign& campaign);

// Before results are written, under the folder's lock. Refuses a folder that belongs to another campaign, and else
// returns its marker. A folder without one gets `fresh`.
Marker claim_for_export(Connection& connection, const OutFolder& folder, const Campaign& campaign, Marker fresh = {});

}  // namespace promptherd::cli
