// Preloaded, it makes each fsync and fdatasync take 50 ms longer, as on a busy NFS server. Calls that are made at the
// same time wait at the same time.
#include <sys/syscall.h>
#include <unistd.h>

namespace {

int delay_call(long call, int descriptor) {
  usleep(50'000);
  return static_cast<int>(syscall(call, descriptor));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int descriptor) { return delay_call(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return delay_call(SYS_fdatasync, descriptor); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
