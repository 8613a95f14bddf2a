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

// The older call counts what the driver reserves as used.
std::optional<Memory> memory_of(const Library& nvml, Handle device) {
  if (Memory2 newer; nvml.memory2(device, &newer)) return Memory{newer.total, newer.free, newer.used};
  if (Memory older{}; nvml.memory(device, &older)) return older;
  return std::nullopt;
}

}  // namespace promptherd::worker::nvml
