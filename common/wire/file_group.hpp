// Small result files travel together, so that the server can sync them together.
//
//   POST /api/v1/worker/files   a group -> {"stored": [true, false, ...]}    before the reports that name the files
//
// A group is one line of JSON, [{"lease", "index", "sha256", "size"}, ...], and then the files' bytes in that order.
// A file that is not stored goes to its own route, which says why.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/ids.hpp"

namespace promptherd::wire {

inline constexpr std::size_t max_grouped_files = 128;
inline constexpr std::int64_t max_grouped_bytes = std::int64_t{4} << 20U;

struct GroupedFile {
  LeaseId lease = 0;
  std::int64_t index = 0;
  std::string sha256;
  std::string bytes;
};

std::string encode_file_group(std::span<const GroupedFile> files);

// Refuses text that does not fit, and a group over the limits. It does not compare the checksums.
std::vector<GroupedFile> decode_file_group(std::string_view text);

}  // namespace promptherd::wire
