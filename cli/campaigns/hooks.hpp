// A campaign's hooks on the command line.
#pragma once

#include "cli/campaigns/campaign.hpp"
#include "cli/link/connection.hpp"
#include "cli/syntax/command_spec.hpp"

namespace promptherd::cli {

// The key "notify" of a submission; null if no option asks for it.
Json notify_from(const Arguments& arguments);

// Says how the last event fared with each hook.
void say_hooks(Connection& connection, const Campaign& campaign);

}  // namespace promptherd::cli
