// Lines of a batch file that were refused at submission. They count as failed, but no retry runs them.
#pragma once

#include <cstdint>
#include <string>

#include "server/cli/campaigns/campaign.hpp"
#include "server/cli/link/api.hpp"

namespace promptherd::cli {

// Whether some prompt is cancelled, or failed for another reason.
bool can_retry(Connection& connection, const Campaign& campaign);

// It reads every failure, and so suits the moment after a retry.
std::int64_t count_refused(Connection& connection, const Campaign& campaign);

// Says that `count` prompts stay failed, and what to do about them.
std::string describe_refusals(const Connection& connection, const Campaign& campaign, std::int64_t count);

// The command that tries the rest again, or why none does.
std::string retry_advice(Connection& connection, const Campaign& campaign);

}  // namespace promptherd::cli
