#pragma once

#include "common/base/files.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// Streams the sheet that `options` names, or else the first visible one that has a prompt column.
void read_xlsx(const fs::path& path, const ReadOptions& options, Reading& reading, const RecordSink& sink);

}  // namespace promptherd
