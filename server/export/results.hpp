// Prompts with their results, as they leave the server.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/wire/ids.hpp"
#include "server/store/database.hpp"
#include "server/store/page.hpp"

namespace promptherd {

// The objects of results.jsonl, in input order, from index `first` on, and in that state unless it is empty. Large ones
// make the page shorter.
Page list_results(Database& db, CampaignId campaign, const std::string& state, std::int64_t first, std::int64_t limit);

struct StoredFile {
  std::string name;  // As it is exported.
  std::int64_t index = 0;
  std::int64_t size = 0;
  std::string sha256;
};

// All the files of up to `limit` prompts, from index `first` on.
std::vector<StoredFile> list_files(Database& db, CampaignId campaign, std::int64_t first, std::int64_t limit);

std::optional<StoredFile> find_file(Database& db, CampaignId campaign, const std::string& name);

// Of a failed prompt. The code is "refused" if that happened at submission, and "rejected" if the engine said that
// another try is pointless.
ErrorData failure_of(Database& db, CampaignId campaign, std::int64_t index);

}  // namespace promptherd
