#include "worker/agent/scratch.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::worker {
namespace {

std::int64_t free_bytes(const fs::path& folder) {
  struct statvfs disk{};
  // Some file systems in user space report no size at all.
  if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return INT64_MAX;
  return static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
}

// Only an attempt shows a quota or a failing disk. Returns errno, or 0.
int try_to_write(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return errno;
  const bool has_room = fallocate(file.get(), 0, 0, least_scratch_bytes) == 0 || errno == EOPNOTSUPP;
  const int failure = has_room && write(file.get(), "x", 1) == 1 && fdatasync(file.get()) == 0 ? 0 : errno;
  unlink(path.c_str());
  return failure;
}

}  // namespace

Scratch::Scratch(fs::path folder) : folder_(std::move(folder)), id_prefix_(random_hex(4) + "-") {}

bool Scratch::prepare() {
  if (!fault_.empty() && !check_room()) return false;
  if (!next_id_.empty()) return true;
  const std::string id = id_prefix_ + std::to_string(++attempts_);
  const auto make = [path = folder_.native() + "/" + id] { return mkdir(path.c_str(), 0700) == 0; };
  // Some nodes sweep their temporary folder.
  const bool made = make() || (errno == ENOENT && mkdir(folder_.c_str(), 0700) == 0 && make());
  if (!note(made ? 0 : errno)) return false;
  next_id_ = id;
  return true;
}

void Scratch::discard(const fs::path& attempt) {
  if (!attempt.empty() && rmdir(attempt.c_str()) != 0) remove_quietly(attempt);
}

bool Scratch::is_brim_full() const { return free_bytes(folder_) == 0; }

bool Scratch::check_room() {
  mkdir(folder_.c_str(), 0700);
  return note(free_bytes(folder_) < least_scratch_bytes ? ENOSPC : try_to_write(folder_ / ".trial"));
}

bool Scratch::note(int error_number) {
  fault_ = error_number == 0 ? ""
                             : fmt::format("cannot write {} to {}: {}. Free some space, or set the pool's scratch.",
                                           format_bytes(least_scratch_bytes), folder_.parent_path().string(),
                                           lower_case(std::generic_category().message(error_number)));
  return error_number == 0;
}

}  // namespace promptherd::worker
