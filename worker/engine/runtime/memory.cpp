#include "worker/engine/runtime/memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>

#include "common/base/files.hpp"

namespace promptherd {
namespace {

// The number after `label` at the start of a line. Empty if there is none, as in a limit that reads "max".
std::optional<std::int64_t> read_number(const fs::path& file, std::string_view label = "") {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    std::int64_t number = 0;
    if (line.starts_with(label) && std::istringstream(line.substr(label.size())) >> number) return number;
  }
  return std::nullopt;
}

// Schedulers put the limit on the job's group and the process in a group below it. Cached files count as free.
std::int64_t free_in_group(const fs::path& mount, fs::path group, const char* limit_file, const char* used_label) {
  std::int64_t free = std::numeric_limits<std::int64_t>::max();
  for (;; group = group.parent_path()) {
    if (const auto limit = read_number(mount / group / limit_file)) {
      free = std::min(free, *limit - read_number(mount / group / "memory.stat", used_label).value_or(0));
    }
    if (group.empty()) return free;
  }
}

}  // namespace

std::int64_t free_host_memory(const fs::path& root) {
  constexpr std::int64_t assumed_kib = 8 << 20;
  std::int64_t free = read_number(root / "proc/meminfo", "MemAvailable:").value_or(assumed_kib) * 1024;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const fs::path group = fs::path(line.substr(line.find(":/") + 1)).relative_path();
    if (line.starts_with("0::")) {
      free = std::min(free, free_in_group(root / "sys/fs/cgroup", group, "memory.max", "anon "));
    } else if (line.find(":memory:") != std::string::npos) {
      free = std::min(free, free_in_group(root / "sys/fs/cgroup/memory", group, "memory.limit_in_bytes", "total_rss "));
    }
  }
  return std::max<std::int64_t>(free, 0);
}

}  // namespace promptherd
