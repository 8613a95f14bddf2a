// CSV and TSV, in whichever dialect they were saved.
#pragma once

#include "common/base/files.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// `reading` has the encoding, and the format that the name suggests.
void read_delimited(const fs::path& path, const ReadOptions& options, Reading& reading, const RecordSink& sink);

// The delimiter with which this line is a header or Excel's "sep=" line, or 0. For a file whose name tells nothing.
char delimiter_of_header(std::string_view line, const ReadOptions& options);

}  // namespace promptherd
