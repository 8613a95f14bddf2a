// One model's part of the Hugging Face cache. That of a data set starts with datasets--.
//
//   models--ORG--NAME/blobs/CHECKSUM            a file's bytes
//   models--ORG--NAME/snapshots/COMMIT/PATH     a relative link to a blob
//   models--ORG--NAME/refs/BRANCH               a commit
//   .locks/models--ORG--NAME/CHECKSUM.lock      held by whoever fetches the blob
#pragma once

#include <optional>
#include <set>
#include <string>

#include "common/base/files.hpp"
#include "server/models/cancellation.hpp"
#include "server/models/model_name.hpp"

namespace promptherd::hub {

// The umask decides who else may use the cache, as it does for Python.
inline constexpr mode_t cache_file_mode = 0666;

// Queries write nothing, and take what they cannot read as absent. Changes throw a storage Error.
class ModelCache {
 public:
  ModelCache(fs::path root, const ModelName& name);

  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  fs::path blob(const std::string& checksum) const { return folder_ / "blobs" / checksum; }

  // The commit that the name had when it was last fetched.
  std::optional<std::string> known_commit() const;

  // The paths in the snapshot that lead to a readable file.
  std::set<std::string> present_paths(const std::string& commit) const;

  // All the paths of the commit, if Python's snapshot_download has noted them; else none.
  std::set<std::string> noted_paths(const std::string& commit) const;

  // Waits until no other thread or process is fetching the blob, and keeps them off until the result is closed.
  // Makes the blobs' folder too.
  Descriptor lock(const std::string& checksum, const Cancellation& cancellation) const;

  // Makes a blob appear in a snapshot, atomically.
  void link(const std::string& commit, const std::string& path, const std::string& checksum) const;

  // Makes it the known commit. Writes only if it is not already.
  void remember_commit(const std::string& commit) const;

  // Runs an action on the cache's files, and turns its Error into a storage one that says how to move the cache.
  template <class Action>
  static auto on_disk(const Action& action) {
    try {
      return action();
    } catch (const Error& error) {
      fail(ErrorKind::storage, "{} Set HF_HUB_CACHE to a folder that you can write to and that has room.",
           error.what());
    }
  }

 private:
  fs::path root_;
  fs::path folder_;
  std::string revision_;
};

// Follows links. Empty unless it is a file that this user can read.
std::optional<std::int64_t> readable_size(const fs::path& path);

}  // namespace promptherd::hub
