#include "common/base/files.hpp"

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/denial.hpp"
#include "common/base/error.hpp"

namespace promptherd {
namespace {

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

std::string hidden_name() {
  std::random_device random;
  return fmt::format(".{:08x}{:08x}.part", random(), random());
}

}  // namespace

void fail_on_file(std::string_view action, const fs::path& path) {
  const int code = errno;
  ErrorKind kind = ErrorKind::storage;
  if (code == ENOENT || code == ENOTDIR) kind = ErrorKind::not_found;
  if ((code == EACCES || code == EPERM) && !is_outage(path, code)) kind = ErrorKind::forbidden;
  fail(kind, "cannot {} {}: {}.{}", action, path.string(), std::generic_category().message(code),
       advice_on_denial(path, code));
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  if (this != &other) {
    close();
    number_ = std::exchange(other.number_, -1);
  }
  return *this;
}

void Descriptor::close() {
  if (number_ >= 0) ::close(std::exchange(number_, -1));
}

File::File(fs::path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (!descriptor_) fail_on_file("open", path_);
}

std::string File::read(std::size_t max_bytes) {
  std::string bytes(max_bytes, '\0');
  ssize_t count = 0;
  while ((count = ::read(descriptor(), bytes.data(), bytes.size())) < 0) {
    if (errno != EINTR) fail_on_file("read", path_);
  }
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_on_file("write", path_);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void File::seek(std::int64_t offset) {
  if (lseek(descriptor(), offset, SEEK_SET) < 0) fail_on_file("seek in", path_);
}

void File::sync() {
  if (fsync(descriptor()) != 0) fail_on_file("sync", path_);
}

std::int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor(), &status) != 0) fail_on_file("inspect", path_);
  return status.st_size;
}

PendingFile::PendingFile(const fs::path& folder, mode_t mode)
    : file_(folder / hidden_name(), O_WRONLY | O_CREAT | O_EXCL, mode) {}

PendingFile::~PendingFile() {
  if (!committed_) unlink(file_.path().c_str());
}

void PendingFile::commit(const fs::path& destination) {
  file_.sync();
  if (rename(file_.path().c_str(), destination.c_str()) != 0) fail_on_file("write", destination);
  committed_ = true;
  sync_folder(folder_of(destination));
}

fs::path tidy_path(const fs::path& path) { return (path / "x").lexically_normal().parent_path(); }

std::string read_file(const fs::path& path) {
  File file(path, O_RDONLY);
  std::string bytes;
  for (std::string piece; !(piece = file.read()).empty();) bytes += piece;
  return bytes;
}

std::string read_tail(const fs::path& path, std::int64_t max_bytes) {
  try {
    File file(path, O_RDONLY);
    file.seek(std::max<std::int64_t>(0, file.size() - max_bytes));
    return file.read(static_cast<std::size_t>(max_bytes));
  } catch (const Error&) {
    return {};
  }
}

void write_file(const fs::path& path, std::string_view bytes, mode_t mode) {
  PendingFile file(folder_of(path), mode);
  file.write(bytes);
  file.commit(path);
}

fs::path make_folders(const fs::path& path, mode_t mode) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return path;
  if (path.has_relative_path()) make_folders(folder_of(path), mode);
  if (mkdir(path.c_str(), mode) != 0 && (errno != EEXIST || !fs::is_directory(path, ignored))) {
    fail_on_file("make the folder", path);
  }
  sync_folder(folder_of(path));
  return path;
}

void remove_quietly(const fs::path& path) noexcept {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void sync_folder(const fs::path& folder) {
  // A folder that may be entered but not read cannot be synced, and some network file systems refuse to.
  const Descriptor descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (descriptor && fsync(descriptor.get()) != 0 && errno != EINVAL) fail_on_file("sync", folder);
}

}  // namespace promptherd
