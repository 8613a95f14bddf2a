// Which files of a repository the engine needs. Repositories often hold the same weights in several formats.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/models/hub.hpp"

namespace promptherd::hub {

using Paths = std::vector<std::string>;

struct FileChoice {
  Paths small_files;  // Configuration, tokenizer and chat template.
  Paths indexes;      // Each names shards of the weights.
  Paths weights;      // Those that no index names.
  std::string entry;  // The file or folder to give the engine. Empty for the whole snapshot.
};

// Chooses among a repository's paths. Where either variant of some weights would do, one among `cached` wins.
// Refuses a repository that the engine cannot load, and calls it `model`.
FileChoice choose_files(const std::set<std::string>& paths, const std::set<std::string>& cached, const Wanted& wanted,
                        const std::string& model);

// All the chosen weights, once the indexes are in `folder`. Refuses an index that is malformed, or that names
// anything but safetensors files among `paths`.
Paths all_weights(const FileChoice& choice, const fs::path& folder, const std::set<std::string>& paths,
                  const std::string& model);

}  // namespace promptherd::hub
