// The rules that keep one folder to one campaign.
#pragma once

#include "cli/campaigns/campaign.hpp"
#include "cli/campaigns/prompt_file.hpp"
#include "cli/results/out_folder.hpp"

namespace promptherd::cli {

// For `run`, which holds the folder's lock until its campaign is recorded. Returns the marker that an earlier run of
// the same campaign left, or writes a new one. A folder that belongs to another campaign gets the marker
// of an update if `updates`, and is otherwise refused with what differs.
Marker claim_for_run(Connection& connection, const OutFolder& folder, const Json& submission, const PromptFile& prompts,
                     bool updates);

// Replaces `earlier` by the marker of its update.
Marker claim_for_update(const OutFolder& folder, const Marker& earlier, const Json& fingerprint,
                        const Json& submission);

// For a marker whose campaign has not come about: leaves the folder as it was before.
void withdraw_claim(const OutFolder& folder, const Marker& marker);

// Empty if the server does not have it.
std::optional<Campaign> campaign_of(Connection& connection, const Marker& marker);

// As campaign_to_read, but a folder of results stands for its campaign.
Campaign campaign_or_folder(Connection& connection, const std::string& word);

// Puts the campaign's identity into `marker`, and writes it. Where locks do not work, another run may have taken the
// folder meanwhile, and this one is then refused.
void record_campaign(const OutFolder& folder, Marker& marker, const Campaign& campaign);

// Before results are written, under the folder's lock. Refuses a folder that belongs to another campaign, and else
// returns its marker. A folder without one gets `fresh`, and so does an export of the campaign that this one updates.
Marker claim_for_export(Connection& connection, const OutFolder& folder, const Campaign& campaign, Marker fresh = {});

}  // namespace promptherd::cli
