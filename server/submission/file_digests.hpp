#pragma once

#include <mutex>
#include <unordered_map>

#include "common/wire/request.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// Reads a file again only if it has been touched. Any thread but the event loop's may call.
class FileDigests {
 public:
  explicit FileDigests(Store& store) : store_(store) {}

  struct Patience {
    std::function<void()> check_wanted = [] {};  // May throw to give up.
    bool reads_large_files = true;               // Otherwise one that would have to be read throws `unavailable`.
  };

  // Empty unless it is a plain file. One that we may not read counts by its name alone.
  std::optional<wire::VersionFile> describe(const fs::path& path, const Patience& patience);

 private:
  std::string remembered(const fs::path& path, const std::string& stamp, bool is_large);
  void remember(const fs::path& path, const std::string& stamp, bool is_large, const std::string& digest);

  Store& store_;  // It has the digests of large files.
  std::mutex mutex_;
  std::unordered_map<std::string, std::string> small_;  // By stamp.
};

// Whether the file still starts with what it held.
bool has_only_grown(const wire::VersionFile& before);

// Empty if it is gone.
std::optional<TimePoint> written_at(const fs::path& path);

}  // namespace promptherd
