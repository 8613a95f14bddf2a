#pragma once

#include "common/base/files.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/config/config.hpp"

namespace promptherd {

// Whether a submission would run on a cluster's login node only because no pool has been set up yet.
bool falls_back_on_login_node(const Json& body, const Config& config);

// Each refuses weights that are too large for that.
void spare_login_node(const CampaignSpec& spec, std::int64_t weight_bytes);
void spare_login_node(const CampaignSpec& spec, const fs::path& model);

}  // namespace promptherd
