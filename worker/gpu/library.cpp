#include "worker/gpu/library.hpp"

#include "common/base/error.hpp"

namespace promptherd::worker {

DriverLibrary::DriverLibrary(const char* file) : handle_(dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(ErrorKind::unavailable, "{}", dlerror());  // NOLINT(concurrency-mt-unsafe)
}

}  // namespace promptherd::worker
