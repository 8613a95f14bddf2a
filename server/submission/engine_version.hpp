#pragma once

#include <set>

#include "common/wire/campaign_fields.hpp"
#include "server/submission/file_digests.hpp"

namespace promptherd {

struct VersionSearch {
  FileDigests& digests;
  fs::path home;                        // It is no part of a folder that encloses it.
  std::set<std::string> written_files;  // By the engine itself.
  FileDigests::Patience patience;
};

// Of a campaign whose model has been fetched.
wire::EngineVersion find_engine_version(const VersionSearch& search, const CampaignSpec& spec,
                                        const Declaration& engine);

// The names of the files that were added, changed or removed, but for those that the engine writes.
std::vector<std::string> changed_files(const wire::EngineVersion& then, const wire::EngineVersion& now,
                                       const std::set<std::string>& written_files);

// Likewise but for those.
bool is_same_engine(const wire::EngineVersion& then, const wire::EngineVersion& now,
                    const std::set<std::string>& written_files);

// Relative to `folder`, if it lies there.
std::string name_in(const fs::path& folder, const fs::path& path);

}  // namespace promptherd
