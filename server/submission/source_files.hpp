// The code of a user's own engine.
#pragma once

#include <set>
#include <string>

#include "common/base/files.hpp"

namespace promptherd {

// By its ending. No engine writes such a file as it runs.
bool is_source_code(const fs::path& path);

// Adds the modules beside a Python script that it imports, and those that they do.
void add_python_imports(const fs::path& script, std::set<fs::path>& files);

// The same for each module in `folder` that a command runs with -m.
void add_python_modules(const std::string& command, const fs::path& folder, std::set<fs::path>& files);

}  // namespace promptherd
