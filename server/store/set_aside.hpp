// Files that the database does not know are never removed: it may be an older one than they are. They move to a folder
// set-aside/, which lies inside the folder that held them, since that may be on a file system of its own.
#pragma once

#include <vector>

#include "common/wire/home.hpp"

namespace promptherd {

// Where `path`, which lies somewhere below `folder`, would be set aside.
fs::path place_aside(const fs::path& folder, const fs::path& path);

// Moves a file or a folder there, and returns its new path. What is there already stays, and this gets a number.
fs::path set_aside(const fs::path& folder, const fs::path& path);

// `path`, or if that is taken, the first free one of PATH.2, PATH.3 and so on.
fs::path free_path(const fs::path& path);

// The results and batch files that are set aside, by folder where there is one.
std::vector<std::string> list_set_aside(const Home& home);

}  // namespace promptherd
