// Notices result files that were purged or altered after they were stored.
//
// The prompt of such a file becomes failed, so that exports deliver the rest and a retry computes it again. Its result
// is kept, and counts again if the files return before then.
#pragma once

#include "server/store/result_files.hpp"
#include "server/store/store.hpp"

namespace promptherd {

enum class AuditDepth {
  metadata,  // Reads a file only if it was written since it was last found sound.
  content,   // Reads every file.
};

// Checks the files of up to `limit` results from the prompt `first` on, and returns where to go on if there are more.
std::optional<std::int64_t> audit_some_files(Store& store, const ResultFiles& files, CampaignId campaign,
                                             std::int64_t first, std::int64_t limit, AuditDepth depth);

// Goes through the campaign, or as far as it gets in that time.
void audit_files(Store& store, const ResultFiles& files, CampaignId campaign, AuditDepth depth,
                 Duration patience = Duration::max());

// `names` are those of the lost files. It does nothing unless the prompt still has the result of that lease.
void lose_result(Database& db, CampaignId campaign, std::int64_t index, LeaseId lease,
                 const std::vector<std::string>& names);

// The failed prompts that have lost their results: {count, files}, with the names of the first few files.
Json view_lost_results(Database& db, CampaignId campaign);

}  // namespace promptherd
