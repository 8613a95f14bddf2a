// The cells of a Parquet export that hold files. A picture is {bytes, path}, as `datasets` stores an Image.
#pragma once

#include <string>
#include <vector>

#include "server/export/source.hpp"

namespace promptherd {

// Those of a result's pictures whose numbers are from `first` to `last`.
Json result_pictures(const ExportSource& source, const Json& result, std::size_t first, std::size_t last);

// The pictures that went with its prompt.
Json attached_pictures(const ExportSource& source, const Json& result);

// Puts the bytes that became attachments back into the result's `meta`. `columns` are the keys there that were
// attached, in that order.
void restore_attached_bytes(const ExportSource& source, const std::vector<std::string>& columns, Json& result);

}  // namespace promptherd
