// The files that a shell command names.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace promptherd {

// Absolute paths for the words that name a file in or below `folder`. Such a word may also follow "--option=".
std::vector<std::string> files_named_in(const std::string& command, const fs::path& folder);

// The same for files elsewhere too, but for the programs among those. It follows `cd`, `~` and `sh -c`.
std::vector<std::string> files_read_by(const std::string& command, const fs::path& folder);

// The command with those words made absolute, so that it can run in another folder. All else stays as it is written.
std::string with_absolute_files(const std::string& command, const fs::path& folder);

}  // namespace promptherd
