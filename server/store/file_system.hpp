#pragma once

#include "common/base/files.hpp"
#include "common/base/json.hpp"

namespace promptherd {

// The file system that holds a folder: {folder, type, free_bytes, free_inodes, fsync_ms}. What it does not tell is
// null. It writes and syncs a small file there a few times, and throws a storage Error if it cannot.
Json examine_file_system(const fs::path& folder);

}  // namespace promptherd
