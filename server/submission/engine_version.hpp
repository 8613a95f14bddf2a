#pragma once

#include "common/wire/campaign_fields.hpp"
#include "common/wire/request.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Of a campaign whose model has been fetched. It reads each local file, but for a large one that it has seen as it now
// is. The `home` is no part of a folder that encloses it. `check_wanted` may throw to give up.
wire::EngineVersion find_engine_version(Store& store, const fs::path& home, const CampaignSpec& spec,
                                        const Declaration& engine, const std::function<void()>& check_wanted);

}  // namespace promptherd
