// The calls of libcuda that name a device. It numbers the world's `cuda_order`, and has no device without one.
#include <cstdlib>
#include <string>

#include "tests/stand_ins/gpus/world.hpp"

namespace {

constexpr int no_device = 100;

// Of the first visible device, or empty.
std::string first_uuid() {
  const auto order = stand_in::current_world()->value("cuda_order", std::vector<std::string>());
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  const std::string visible = variable == nullptr ? "0" : variable;
  const std::string first = visible.substr(0, visible.find(','));
  for (std::size_t i = 0; i < order.size() && !first.empty(); ++i) {
    if (first == std::to_string(i) || order[i].starts_with(first)) return order[i];
  }
  return "";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuInit(unsigned) { return first_uuid().empty() ? no_device : 0; }

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? 0 : no_device;
}

int cuDeviceGetUuid_v2(unsigned char* uuid, int) {
  std::string digits = first_uuid().substr(4);
  std::erase(digits, '-');
  for (std::size_t i = 0; i < 16; ++i)
    uuid[i] = static_cast<unsigned char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
