#include "server/submission/file_digests.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/system/hash.hpp"

namespace promptherd {
namespace {

TimePoint time_of(const timespec& time) { return TimePoint(Duration(time.tv_sec * 1000 + time.tv_nsec / 1'000'000)); }

// For a file of the Hub's cache, which is named by its digest. Empty for any other.
std::string name_of_blob(const fs::path& path) {
  std::error_code gone;
  const fs::path blob = fs::is_symlink(path, gone) ? fs::canonical(path, gone) : path;
  std::string name = blob.filename();
  return blob.parent_path().filename() == "blobs" && (is_hex(name, 64) || is_hex(name, 40)) ? name : "";
}

std::string digest_of_start(const fs::path& path, std::int64_t size, const std::function<void()>& check_wanted) try {
  File file(path, O_RDONLY);
  Hasher hasher;
  for (std::string piece; !(piece = file.read(static_cast<std::size_t>(std::min<std::int64_t>(size, 1 << 20)))).empty();
       check_wanted()) {
    hasher.update(piece);
    size -= std::ssize(piece);
  }
  return hasher.finish();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::forbidden) throw;
  return "";
}

}  // namespace

std::optional<wire::VersionFile> FileDigests::describe(const fs::path& path, const Patience& patience) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  wire::VersionFile file{path, status.st_size, name_of_blob(path)};
  if (!file.sha256.empty()) return file;

  const std::string stamp = fmt::format("{} {} {}.{} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                        status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  const bool is_large = status.st_size > 10'000'000;
  file.sha256 = remembered(path, stamp, is_large);
  if (!file.sha256.empty() || access(path.c_str(), R_OK) != 0) return file;
  if (status.st_size > 500'000'000 && !patience.reads_large_files)
    fail(ErrorKind::unavailable, "the server is finding out whether {} has changed.", path.string());
  // A second write within the same tick of the file system's clock would leave the stamp as it is.
  const bool has_settled = abs(wall_clock() - time_of(status.st_ctim)) > (is_large ? 20ms : 2000ms);
  file.sha256 = digest_of_start(path, status.st_size, patience.check_wanted);
  if (has_settled && !file.sha256.empty()) remember(path, stamp, is_large, file.sha256);
  return file;
}

std::string FileDigests::remembered(const fs::path& path, const std::string& stamp, bool is_large) {
  if (is_large) {
    return store_.read([&](Database& db) {
      return db.text("SELECT sha256 FROM file_digests WHERE path = ?1 AND stamp = ?2", {path.native(), stamp});
    });
  }
  const std::scoped_lock lock(mutex_);
  const auto found = small_.find(stamp);
  return found == small_.end() ? "" : found->second;
}

void FileDigests::remember(const fs::path& path, const std::string& stamp, bool is_large, const std::string& digest) {
  if (is_large) {
    store_.write([&](Database& db) {
      db.run("INSERT OR REPLACE INTO file_digests VALUES (?1, ?2, ?3)", {path.native(), stamp, digest});
    });
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (small_.size() == 200'000) small_.clear();
  small_[stamp] = digest;
}

bool has_only_grown(const wire::VersionFile& before) {
  return digest_of_start(before.path, before.size, [] {}) == before.sha256;
}

std::optional<TimePoint> written_at(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(time_of(status.st_mtim)) : std::nullopt;
}

}  // namespace promptherd
