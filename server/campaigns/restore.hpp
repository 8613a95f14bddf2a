// Results that were exported, and come back to a campaign which lacks them so that they are not computed again.
#pragma once

#include "common/wire/worker_protocol.hpp"
#include "server/store/database.hpp"

namespace promptherd {

struct ExportedResult {
  // From a line of results.jsonl whose `files` are {name, size, sha256}. Refuses anything else.
  static ExportedResult from(const Json& line, CampaignId campaign);

  wire::Report report;  // Its `meta` has the prompt's own keys too.
  std::string prompt;
  std::int64_t seed = 0;
  std::int64_t attempts = 1;
  std::string made_by;
};

// Whether its prompt is neither done nor running. Refuses the result of another prompt.
bool is_wanted(Database& db, const ExportedResult& result);

// Returns whether it was wanted. Its files are on disk already. The prompt takes its seed, which an update may have
// moved.
bool restore_result(Database& db, const ExportedResult& result, TimePoint now);

}  // namespace promptherd
