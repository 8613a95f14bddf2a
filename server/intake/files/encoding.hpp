#pragma once

#include <string>

#include "common/base/files.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// Sets `reading.encoding`: that of the byte order mark, or else the one given, or else UTF-8. It decodes the whole
// file, so bytes of another encoding, a binary file and a decompression bomb are refused before any prompt is made.
void find_encoding(const fs::path& path, const std::string& given, Reading& reading);

}  // namespace promptherd
