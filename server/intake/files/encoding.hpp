#pragma once

#include <string>

#include "common/base/files.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// Sets `reading.encoding`: the one given, or that of the byte order mark, or UTF-8, or else Windows-1252 with a notice.
// It looks through the whole file, so a binary file or a bomb is refused before any prompt is made.
void find_encoding(const fs::path& path, const std::string& given, Reading& reading);

}  // namespace promptherd
