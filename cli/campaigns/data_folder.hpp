// Which files a folder stands for, when it is named in place of a file of prompts.
#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace promptherd::cli {

struct FolderWishes {
  bool any_ending = false;  // The format was given.
  bool attaches = false;    // Pictures beside a table are that table's attachments.
};

// In order, and at least one: the parts of a `save_to_disk` folder, or else the shards directly in it, or else the
// pictures in it and below it. Refuses a folder that is none of these, or more than one.
std::vector<fs::path> files_in_data_folder(const fs::path& folder, const FolderWishes& wishes);

}  // namespace promptherd::cli
