// The versions of a campaign's engine, and what its engines have said of themselves.
#pragma once

#include "server/campaigns/workers.hpp"

namespace promptherd {

// By digest. There is none for a campaign of format 7, and there are several only if a person chose to mix them.
using Versions = std::map<std::string, wire::EngineVersion>;

Versions load_versions(Database& db, CampaignId id);
bool mixes_versions(Database& db, CampaignId id);
void store_version(Database& db, CampaignId id, const std::string& digest, const wire::EngineVersion& version);

// For a result that has come back from a folder. If its version is none of the campaign's, only that digest is known.
void note_version(Database& db, CampaignId id, const std::string& made_by);

// The campaign goes on with this version. Its results keep theirs.
void adopt_version(Database& db, CampaignId id, const wire::EngineVersion& version, TimePoint now);

// Pauses the campaign since those files have changed. What its engines have in flight no longer counts.
void block_for_change(Database& db, CampaignId id, const std::vector<std::string>& files, TimePoint now);

// For a change that was undone.
void lift_block_for_change(Database& db, CampaignId id);

// The campaigns whose prompts the worker holds or reports on.
std::set<CampaignId> campaigns_in_call(Database& db, const wire::SyncRequest& request);

// Before the reports of a call that has them. The first engine of a model settles its dtype, and one that has chosen
// another is started again.
void note_engine_facts(Database& db, const wire::SyncRequest& request, const wire::EngineFacts& facts, TimePoint now);

}  // namespace promptherd
