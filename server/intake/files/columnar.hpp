// Parquet and Arrow files. docs/exports.md lists what becomes of each type.
#pragma once

#include <string>

#include "common/base/files.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// "parquet" or "arrow" if the file starts as one does, or else empty.
std::string columnar_format_of(const fs::path& path);

// Streams the rows as objects. Sets `reading.column_types` and, unless an earlier shard has, `reading.schema`.
void read_columnar(const fs::path& path, Reading& reading, const RecordSink& sink);

}  // namespace promptherd
