// The body of a submission, as values that the rules take.
#pragma once

#include <string>
#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/config/config.hpp"

namespace promptherd {

const std::vector<std::string>& submission_keys();

// All but what depends on the model: for one, `kind` and `revision` are unset and `folder` is the submitter's.
CampaignSpec read_spec(const Json& body, const Config& config);

// The campaign's, under the key "seed".
std::uint32_t read_seed(const Json& body);

// The pools under the key "pool"; empty if it is absent.
std::vector<std::string> read_pools(const Json& body, const Config& config);

// The submitter's folder, under the key "cwd".
fs::path read_cwd(const Json& body);

// How many may work at once in these pools.
std::int64_t count_workers(const std::vector<std::string>& pools, const Config& config);

}  // namespace promptherd
