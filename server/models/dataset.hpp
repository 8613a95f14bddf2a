// Files of a data set on the Hugging Face Hub, kept in the same cache as models.
#pragma once

#include <string>
#include <vector>

#include "server/models/hub.hpp"

namespace promptherd {

struct DatasetFile {
  std::string name;  // Its path in the repository.
  fs::path path;
  std::string sha256;
};

struct PulledDataset {
  std::string url;  // With the commit in place of the revision.
  std::string revision;
  std::vector<DatasetFile> files;  // At least one, in the order of their names.
};

struct DatasetOrder {
  // hf://datasets/ORG/NAME[@REVISION]/PATH, where PATH is a file, a folder of shards, or a pattern with *, ?, [] and
  // **.
  std::string url;
  bool any_ending = false;  // The format is known, so a folder's files need no ending that tells it.
  std::int64_t max_bytes = INT64_MAX;
};

// Asks the Hub for the commit and its files, and fetches those that the cache lacks. Blocks and throws as pull_model
// does. It always needs the Hub, since the cache cannot tell whether it has all that a pattern matches.
PulledDataset pull_dataset(const DatasetOrder& order, const HubSettings& settings, const PullHooks& hooks);

}  // namespace promptherd
