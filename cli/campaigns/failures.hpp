#pragma once

#include <cstdint>
#include <string>

#include "cli/campaigns/campaign.hpp"
#include "cli/link/api.hpp"

namespace promptherd::cli {

// The commonest errors of `failed`, a list of results, as indented lines. Errors that differ only in their
// numbers count as one. `total` is how many failed in all.
std::string summarise_failures(const Json& failed, std::int64_t total);

// The same for a campaign, from its first thousand failures. Empty if there are none.
std::string describe_failures(Connection& connection, const Campaign& campaign);

// Names the result files that are missing or were altered, if there are any.
void note_losses(const Connection& connection, const Campaign& campaign);

// Says that the refused prompts stay failed, and what to do about them.
std::string describe_refusals(const Connection& connection, const Campaign& campaign);

// The command that tries the rest again, or why none does.
std::string retry_advice(const Connection& connection, const Campaign& campaign);

}  // namespace promptherd::cli
