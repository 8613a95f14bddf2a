#pragma once

#include "common/wire/campaign_fields.hpp"
#include "common/wire/request.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Of a campaign whose model has been fetched. It reads each local file that it has not seen as it now is. A folder
// among a command's inputs may be a whole data set, so only its name counts. `check_wanted` may throw to give up.
wire::EngineVersion find_engine_version(Store& store, const CampaignSpec& spec, const Declaration& engine,
                                        const std::function<void()>& check_wanted);

}  // namespace promptherd
