#pragma once

#include "common/wire/ids.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// The attempts that succeeded and that failed in each of at most 120 equal steps, from the first to the last of them,
// or to `until` if that is later. docs/api.md describes it.
Json throughput(Store& store, CampaignId campaign, TimePoint until);

}  // namespace promptherd
