#include "server/store/file_system.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <fcntl.h>
#include <mntent.h>
#include <sys/statvfs.h>

#include "common/base/clock.hpp"
#include "common/base/error.hpp"
#include "common/base/json_text.hpp"

namespace promptherd {
namespace {

// The last mount that covers the folder is the one on top.
std::string mount_type_of(const fs::path& folder) {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  std::string type;
  std::size_t longest = 0;
  mntent entry{};
  std::array<char, 16384> strings{};
  while (table && getmntent_r(table.get(), &entry, strings.data(), strings.size()) != nullptr) {
    const std::string place = fs::path(entry.mnt_dir) / "";
    if (place.size() < longest || !(folder / "").native().starts_with(place)) continue;
    longest = place.size();
    type = entry.mnt_type;
  }
  return type;
}

// The median of a few, in milliseconds.
double time_fsync(const fs::path& folder) {
  const PendingFile trial(folder);
  File file(trial.path(), O_WRONLY);
  std::array<double, 5> times{};
  for (double& time : times) {
    file.write(std::string(4096, 'x'));
    const auto start = Stopwatch::now();
    file.sync();
    time = std::chrono::duration<double, std::milli>(Stopwatch::now() - start).count();
  }
  std::ranges::sort(times);
  return std::round(100 * times[times.size() / 2]) / 100;
}

}  // namespace

Json examine_file_system(const fs::path& folder) try {
  struct statvfs disk{};
  if (statvfs(folder.c_str(), &disk) != 0) fail_on_file("inspect", folder);
  const double fsync_ms = time_fsync(folder);
  // A file system that has no fixed number of blocks or inodes reports a total of 0.
  const auto count = [](std::uint64_t free, std::uint64_t total) {
    return total == 0 ? Json() : Json(std::min<std::uint64_t>(free, INT64_MAX));
  };
  return {{"folder", folder.string()},
          {"type", text_or_json_null(mount_type_of(fs::canonical(folder)))},
          {"free_bytes", count(disk.f_bavail * disk.f_frsize, disk.f_blocks)},
          {"free_inodes", count(disk.f_favail, disk.f_files)},
          {"fsync_ms", fsync_ms}};
} catch (const Error& error) {
  fail(ErrorKind::storage, "{}", error.what());
}

}  // namespace promptherd
