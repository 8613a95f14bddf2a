// Locks on a whole file that belong to the open file, and that the kernel drops when the process dies.
#pragma once

#include <cerrno>

#include <fcntl.h>

namespace promptherd {

// Linux before 3.15 has only the locks that belong to a process, and glibc 2.17 has no names for the newer ones.
inline bool call_lock(int descriptor, int process_command, struct flock& lock) {
  constexpr int to_open_file_command = 31;  // F_OFD_GETLK - F_GETLK, and likewise for F_SETLK.
  lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return fcntl(descriptor, process_command + to_open_file_command, &lock) == 0 ||
         (errno == EINVAL && fcntl(descriptor, process_command, &lock) == 0);
}

// If it returns false, errno says why.
inline bool try_to_lock(int descriptor) {
  struct flock lock{};
  return call_lock(descriptor, F_SETLK, lock);
}

// Only asks. Taking the lock, however briefly, could turn away another process that wants it.
inline bool is_locked_by_another(int descriptor) {
  struct flock holder{};
  return call_lock(descriptor, F_GETLK, holder) && holder.l_type != F_UNLCK;
}

}  // namespace promptherd
