// Following a campaign to its end, and telling how it went. `run` and `watch` share this.
#pragma once

#include <functional>

#include "cli/campaigns/campaign.hpp"
#include "cli/link/api.hpp"

namespace promptherd::cli {

// Shows progress until `is_over`. `campaign` is kept up to date, also when this throws.
void follow(Connection& connection, Campaign& campaign, const std::function<bool(const Campaign&)>& is_over);

// After Ctrl-C: what keeps running, and how to follow or cancel it.
void note_what_goes_on(const Connection& connection, const Campaign& campaign);

}  // namespace promptherd::cli
