#pragma once

#include <string>
#include <vector>

#include "worker/runners/attempt.hpp"

namespace promptherd::worker {

inline constexpr std::size_t max_reply_files = 1000;
inline constexpr std::size_t max_file_name_bytes = 200;

// Adds the files that an engine named to the output, each under the last part of its name. Refuses one that is not a
// plain file inside `output.folder`, or that is reached through a link. The folder's own path has no link in it.
void attach_files(AttemptOutput& output, const std::vector<std::string>& names);

}  // namespace promptherd::worker
