#pragma once

#include "server/campaigns/campaign.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// All that a methods section needs. docs/reports.md describes its keys. It reads every result, in short steps.
Json view_manifest(Store& store, CampaignId id);

// {name, path, size, sha256, options}, with the same for each of its `appended` prompts. Null for format 7.
Json view_input(Database& db, CampaignId id);

// The types that a Parquet or Arrow input declared, as server/columnar/columnar.hpp describes them. Empty for another.
Json input_schema_of(Database& db, CampaignId id);

// The manifest as a paragraph.
std::string describe_methods(const Json& manifest);

}  // namespace promptherd
