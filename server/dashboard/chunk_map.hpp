#pragma once

#include "common/wire/ids.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// The prompts by state in each of at most 600 cells of consecutive chunks, as docs/api.md describes it.
Json chunk_map(Store& store, CampaignId campaign);

}  // namespace promptherd
