// Makes every file system call itself AFS, and ends access to files that are already open, as AFS does when a token
// expires: their writes reach the cache, and are refused when they are stored.
#include <array>
#include <cerrno>
#include <string>

#include <dlfcn.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace {

int store_if_permitted(const char* function, int descriptor) {
  std::array<char, 4096> path{};
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  if (readlink(link.c_str(), path.data(), path.size() - 1) > 0 && access(path.data(), F_OK) != 0 && errno == EACCES)
    return -1;
  return reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, function))(descriptor);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" int fsync(int descriptor) { return store_if_permitted("fsync", descriptor); }
extern "C" int fdatasync(int descriptor) { return store_if_permitted("fdatasync", descriptor); }

extern "C" int statfs(const char* path, struct statfs* status) noexcept {
  const int result = reinterpret_cast<int (*)(const char*, struct statfs*)>(dlsym(RTLD_NEXT, "statfs"))(path, status);
  if (result == 0) status->f_type = 0x5346414F;
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
