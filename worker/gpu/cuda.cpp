#include "worker/gpu/cuda.hpp"

#include <array>

#include <fmt/format.h>

#include "common/base/error.hpp"
#include "worker/gpu/library.hpp"

namespace promptherd::worker {

std::string uuid_of_first_cuda_device() {
  using Uuid = std::array<unsigned char, 16>;
  const DriverLibrary cuda("libcuda.so.1");
  const DriverLibrary::Function<unsigned> init(cuda, "cuInit");
  const DriverLibrary::Function<int*, int> device_at(cuda, "cuDeviceGet");
  // The older call gives a MIG instance its card's.
  const DriverLibrary::Function<Uuid*, int> uuid_of(cuda, "cuDeviceGetUuid_v2");
  const DriverLibrary::Function<Uuid*, int> card_uuid_of(cuda, "cuDeviceGetUuid");

  int device = 0;
  Uuid uuid{};
  if (!init(0) || !device_at(&device, 0) || !(uuid_of(&uuid, device) || card_uuid_of(&uuid, device))) {
    fail(ErrorKind::unavailable, "CUDA finds no device.");
  }
  std::string text;
  for (const unsigned char byte : uuid) text += fmt::format("{:02x}", byte);
  for (const std::size_t place : {8U, 13U, 18U, 23U}) text.insert(place, "-");
  return text;
}

}  // namespace promptherd::worker
