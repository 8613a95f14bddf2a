// Folders that others write to and sweep at the same time.
#pragma once

#include <vector>

#include "common/base/clock.hpp"
#include "common/base/files.hpp"

namespace promptherd {

// None if there is no such folder.
std::vector<fs::path> entries_of(const fs::path& folder);

// By its last write. False if it is gone.
bool is_older_than(const fs::path& path, Duration age);

// Gives a file a second name, or copies it where the file system has no hard links. Does nothing if the file is missing
// or the name is taken.
void link_or_copy(const fs::path& file, const fs::path& name);

// A file on the folder's file system that has no name, and so is gone however the process ends.
File unnamed_file(const fs::path& folder);

}  // namespace promptherd
