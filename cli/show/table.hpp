#pragma once

#include <string>
#include <vector>

namespace promptherd::cli {

using Row = std::vector<std::string>;

// Aligned columns, with each cell on one harmless line. It does not end in a newline.
std::string format_table(std::vector<Row> rows);

// An RFC 3339 time of the API as "2026-03-01 14:05" in the local zone. Other text is returned as it is.
std::string local_time(const std::string& time);

}  // namespace promptherd::cli
