// JSON Lines, and JSON documents of any size.
#pragma once

#include <string_view>

#include "common/base/files.hpp"
#include "server/intake/reading.hpp"

namespace promptherd {

// One line or value. Beyond what parse_json refuses, it refuses one with so many parts that it would take long.
// NaN, Infinity and -Infinity, which Python writes, become null.
Json parse_record(std::string_view text);

// Streams the items of a list, of the list that a lone object holds, or values that follow one another.
void read_json_document(const fs::path& path, const ReadOptions& options, Reading& reading, const RecordSink& sink);

}  // namespace promptherd
