#pragma once

#include <string>

#include "common/base/files.hpp"

namespace promptherd::cli {

// Sums up, from the `meta` of a results.jsonl, how much text an image model could not read. Empty if it read all.
std::string describe_cut_prompts(const fs::path& results_file);

}  // namespace promptherd::cli
