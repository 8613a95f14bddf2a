#pragma once

#include <cstdint>
#include <filesystem>

namespace promptherd {

// The bytes of main memory that this process may still take: the host's available memory, or less where a control
// group limits the job. `root` is where /proc and /sys are found.
std::int64_t free_host_memory(const std::filesystem::path& root = "/");

}  // namespace promptherd
