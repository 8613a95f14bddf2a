#include "worker/gpu/nvml.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"

namespace promptherd::worker::nvml {
namespace {

std::string describe(int status) {
  switch (status) {
    case driver_not_loaded: return "NVIDIA's driver is not loaded";
    case version_mismatch: return "the library and the driver are of different releases";
    case DriverLibrary::no_such_function: return "it is too old";
    default: return fmt::format("error {}", status);
  }
}

}  // namespace

Library::Library() : DriverLibrary("libnvidia-ml.so.1") {
  if (const int status = init.status(); status != 0) {
    fail(ErrorKind::unavailable, "NVML did not start: {}", describe(status));
  }
}

}  // namespace promptherd::worker::nvml
