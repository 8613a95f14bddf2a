#include "server/models/model_cache.hpp"

#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::hub {
namespace {

constexpr mode_t folder_mode = 0777;
constexpr mode_t lock_mode = 0664;  // Whatever the umask, so that a group that shares the cache can take it.

// Empty if someone else holds it.
Descriptor try_lock(const fs::path& path) {
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, lock_mode));
  if (!lock && errno == EACCES && readable_size(path)) lock = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock) fail_on_file("open", path);
  // Any other failure means a file system without locks, such as Lustre can be. Downloads stay correct there.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) return {};
  // Some releases of Python's filelock remove the file as they let go, and a lock on that excludes nobody.
  if (struct stat status{}; fstat(lock.get(), &status) == 0 && status.st_nlink == 0) return {};
  fchmod(lock.get(), lock_mode);
  return lock;
}

}  // namespace

std::optional<std::int64_t> readable_size(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || eaccess(path.c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  return status.st_size;
}

ModelCache::ModelCache(fs::path root, const ModelName& name)
    : root_(std::move(root)),
      folder_(root_ / ((name.is_dataset ? "datasets--" : "models--") + replace_all(name.repository, "/", "--"))),
      revision_(name.revision) {}

std::optional<std::string> ModelCache::known_commit() const {
  if (is_commit(revision_)) return revision_;
  std::string commit(trim(read_tail(folder_ / "refs" / revision_, 100)));
  if (!is_commit(commit)) return std::nullopt;
  return commit;
}

std::set<std::string> ModelCache::present_paths(const std::string& commit) const {
  std::set<std::string> paths;
  const fs::path folder = snapshot(commit);
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    if (readable_size(entry->path())) paths.insert(entry->path().lexically_relative(folder));
  }
  return paths;
}

std::set<std::string> ModelCache::noted_paths(const std::string& commit) const {
  const fs::path note = folder_ / "trees" / (commit + ".json");
  if (!readable_size(note)) return {};
  const auto tree = nlohmann::json::parse(read_file(note), nullptr, false);
  std::set<std::string> paths;
  if (const auto files = tree.find("files"); files != tree.end() && files->is_object()) {
    for (const auto& file : files->items()) paths.insert(file.key());
  }
  return paths;
}

Descriptor ModelCache::lock(const std::string& checksum, const Cancellation& cancellation) const {
  const fs::path path = root_ / ".locks" / folder_.filename() / (checksum + ".lock");
  on_disk([&] {
    make_folders(blob(checksum).parent_path(), folder_mode);
    make_folders(path.parent_path(), folder_mode);
  });
  for (;;) {
    if (Descriptor lock = on_disk([&] { return try_lock(path); })) return lock;
    cancellation.sleep(Cancellation::interval);
  }
}

void ModelCache::link(const std::string& commit, const std::string& path, const std::string& checksum) const {
  const fs::path destination = snapshot(commit) / path;
  const fs::path folder = destination.parent_path();
  const fs::path hidden = folder / ("." + random_hex(8));
  on_disk([&] {
    make_folders(folder, folder_mode);
    if (symlink(blob(checksum).lexically_relative(folder).c_str(), hidden.c_str()) != 0 ||
        rename(hidden.c_str(), destination.c_str()) != 0) {
      fail_on_file("make the link", destination);
    }
  });
}

void ModelCache::remember_commit(const std::string& commit) const {
  if (is_commit(revision_) || known_commit() == commit) return;
  const fs::path path = folder_ / "refs" / revision_;
  on_disk([&] {
    make_folders(path.parent_path(), folder_mode);
    write_file(path, commit, cache_file_mode);
  });
}

}  // namespace promptherd::hub
