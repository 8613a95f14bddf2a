// The body of a submission, as values that the rules take.
#pragma once

#include "common/base/files.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/config/config.hpp"

namespace promptherd {

// Refuses what is not JSON, and what check_fields does.
Json parse_fields(const std::string& body, const std::vector<Field>& fields);

// All but what the server finds out about the engine. `body` comes from parse_fields.
CampaignSpec read_spec(const Json& body, const Config& config);

// For a campaign that was given none.
std::string default_name(const CampaignSpec& spec);

// The existing files that its command or its engine's arguments name. They count among its inputs.
std::vector<std::string> files_named_by(const CampaignSpec& spec);

// The pools under the key "pool"; empty if it is absent.
std::vector<std::string> read_pools(const Json& body, const Config& config);

// The submitter's folder, under the key "cwd".
fs::path read_cwd(const Json& body);

// How many may work at once in its pools.
std::int64_t count_workers(const CampaignSpec& spec, const Config& config);

}  // namespace promptherd
