#include "server/store/home_lock.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/denial.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/file_lock.hpp"
#include "server/store/afs_acl.hpp"

namespace promptherd {
namespace {

[[noreturn]] void refuse_second_server(const Home& home) {
  const auto owner = home.read_record();
  fail(ErrorKind::conflict,
       "a server already runs on {}{}. Use it, end it with `promptherd stop`, or pass another --home.",
       home.folder.string(),
       owner ? fmt::format(" (process {} on {}, at {})", owner->pid, owner->host, owner->url) : "");
}

}  // namespace

HomeLock::HomeLock(Home home) : home_(std::move(home)) {
  depend_on_folder(home_.folder);
  make_folders(home_.folder);
  if (chmod(home_.folder.c_str(), 0700) != 0) fail_on_file("keep others out of", home_.folder);
  expect_closed_on_afs(home_.folder);

  lock_.emplace(home_.lock_file(), O_RDWR | O_CREAT);
  if (!try_to_lock(lock_->descriptor())) {
    if (errno == EAGAIN || errno == EACCES) refuse_second_server(home_);
    fail(ErrorKind::storage, "{} is on a file system without locks, which SQLite needs. Pass another --home.",
         home_.folder.string());
  }
  const auto owner = home_.read_record();
  if (owner && !owner->is_on_this_host() && home_.is_record_fresh()) refuse_second_server(home_);
  remove_quietly(home_.server_file());
  remove_quietly(home_.stopped_file());
  // A token belongs to a login session, so one that is fetched in another does not reach this process.
  depend_on_folder(home_.folder,
                   fmt::format("Do so in the session that started the server. If that has ended, run `kill {}` on {}: "
                               "the next server takes over the jobs.",
                               getpid(), host_name()));
}

HomeLock::~HomeLock() {
  const auto owner = home_.read_record();
  if (owner && is_ours(*owner)) remove_quietly(home_.server_file());
}

void HomeLock::publish(const ServerRecord& record) {
  const std::scoped_lock lock(mutex_);
  published_ = record;
  home_.write_record(record);
}

bool HomeLock::renew() {
  const std::scoped_lock lock(mutex_);
  const auto owner = home_.read_record();
  if (owner) {
    if (is_ours(*owner)) utimensat(AT_FDCWD, home_.server_file().c_str(), nullptr, 0);
    return is_ours(*owner);
  }
  if (access(home_.lock_file().c_str(), F_OK) != 0) {
    return errno != ENOENT && errno != ENOTDIR && errno != ESTALE;  // Else the home was deleted.
  }
  try {
    home_.write_record(published_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::storage) throw;  // Else it is written once the storage is back.
  }
  return true;
}

bool HomeLock::is_ours(const ServerRecord& record) const {
  return record.host == published_.host && record.pid == published_.pid;
}

}  // namespace promptherd
