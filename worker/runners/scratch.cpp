#include "worker/runners/scratch.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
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

// Only an attempt shows a quota or a failing disk. Returns errno, or 0.
int try_to_write(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return errno;
  const bool has_room = fallocate(file.get(), 0, 0, least_scratch_bytes) == 0 || errno == EOPNOTSUPP;
  const int failure = has_room && write(file.get(), "x", 1) == 1 && fdatasync(file.get()) == 0 ? 0 : errno;
  unlink(path.c_str());
  return failure;
}

bool is_untouched(const fs::path& folder, std::time_t mark) {
  struct stat found{};
  return lstat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && (found.st_mode & 0777U) == 0700 &&
         found.st_mtim.tv_sec == mark && found.st_mtim.tv_nsec == 0;
}

}  // namespace

std::int64_t free_bytes(const fs::path& folder) {
  struct statvfs disk{};
  // Some file systems in user space report no size at all.
  if (statvfs(folder.c_str(), &disk) != 0 || disk.f_blocks == 0) return INT64_MAX;
  return static_cast<std::int64_t>(disk.f_bavail * disk.f_frsize);
}

Scratch::Scratch(fs::path folder) : folder_(std::move(folder)), id_prefix_(random_hex(4) + "-") {}

bool Scratch::prepare() {
  if (!fault_.empty() && !check_room()) return false;
  if (!next_id_.empty()) return true;
  const std::string id = id_prefix_ + std::to_string(++attempts_);
  const std::string path = folder_.native() + "/" + id;
  if (!note(reuse(path) || make(path) ? 0 : errno)) return false;
  next_id_ = id;
  return true;
}

void Scratch::discard(fs::path attempt) {
  if (is_untouched(attempt, mark_)) {
    used_.push_back(std::move(attempt));
  } else {
    remove_quietly(attempt);
  }
}

bool Scratch::reuse(const std::string& path) {
  // Some nodes sweep what looks old out of their temporary folder.
  if (const std::time_t now = std::time(nullptr); now - mark_ > 60 || now - mark_ < 5) mark_ = now - 5;
  while (!used_.empty()) {
    const fs::path old = std::move(used_.back());
    used_.pop_back();
    if (is_untouched(old, mark_) && rename(old.c_str(), path.c_str()) == 0) return true;
    remove_quietly(old);
  }
  return false;
}

bool Scratch::make(const std::string& path) {
  const auto make_folder = [](const char* name) { return mkdir(name, 0700) == 0; };
  const bool made =
      make_folder(path.c_str()) || (errno == ENOENT && make_folder(folder_.c_str()) && make_folder(path.c_str()));
  if (!made) return false;
  const std::array<timespec, 2> times = {{{.tv_nsec = UTIME_OMIT}, {.tv_sec = mark_}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  return true;
}

bool Scratch::is_brim_full() const { return free_bytes(folder_) == 0; }

bool Scratch::has_free_space() const { return free_bytes(folder_) >= least_scratch_bytes; }

bool Scratch::check_room() {
  mkdir(folder_.c_str(), 0700);
  return note(has_free_space() ? try_to_write(folder_ / ".trial") : ENOSPC);
}

bool Scratch::note(int error_number) {
  fault_ = error_number == 0 ? ""
                             : fmt::format("cannot write {} to {}: {}. Free some space, or set the pool's scratch.",
                                           format_bytes(least_scratch_bytes), folder_.parent_path().string(),
                                           lower_case(std::generic_category().message(error_number)));
  return error_number == 0;
}

}  // namespace promptherd::worker
