// What the ending of --out says. It says nothing of a folder that exists, or of a name that ends in a slash.
#pragma once

#include <string>

#include "common/base/files.hpp"

namespace promptherd::cli {

// The export format that the ending stands for, or empty.
std::string format_by_ending(const fs::path& out);

// Refuses an ending such as .xlsx, which names a format that we do not write.
void refuse_lacking_format(const fs::path& out);

// For `run`, whose --out is a folder. Refuses an ending that names any format.
void refuse_file_name_for_folder(const fs::path& out);

}  // namespace promptherd::cli
