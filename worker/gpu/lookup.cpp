#include "worker/gpu/lookup.hpp"

#include <algorithm>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::worker {
namespace {

using nvml::Handle;

constexpr unsigned max_devices = 256;

// In the order of the bus. One that a cgroup hides cannot be opened, and CUDA does not count it either.
std::vector<Handle> open_cards(const nvml::Library& nvml) {
  std::vector<Handle> cards;
  unsigned count = 0;
  if (!nvml.count(&count)) return cards;
  for (unsigned index = 0; index < std::min(count, max_devices); ++index) {
    if (Handle card = nullptr; nvml.by_index(index, &card)) cards.push_back(card);
  }
  return cards;
}

bool is_divided(const nvml::Library& nvml, Handle device) {
  unsigned current = 0;
  unsigned pending = 0;
  return nvml.mig_mode(device, &current, &pending) && current != 0;
}

std::vector<Handle> with_instances(const nvml::Library& nvml, const std::vector<Handle>& cards) {
  std::vector<Handle> devices = cards;
  for (Handle card : cards) {
    unsigned count = 0;
    if (!is_divided(nvml, card) || !nvml.max_instances(card, &count)) continue;
    for (unsigned index = 0; index < std::min(count, max_devices); ++index) {
      if (Handle instance = nullptr; nvml.instance(card, index, &instance)) devices.push_back(instance);
    }
  }
  return devices;
}

Handle find_by_uuid(const nvml::Library& nvml, const std::string& start) {
  if (Handle device = nullptr; nvml.by_uuid(start.c_str(), &device)) return device;
  std::vector<Handle> devices = with_instances(nvml, open_cards(nvml));
  std::erase_if(devices, [&](Handle device) {
    return !lower_case(nvml::text_from(nvml.uuid, device)).starts_with(lower_case(start));
  });
  if (devices.size() != 1) {
    fail(ErrorKind::not_found, "NVML knows {} called '{}'", count_of(std::ssize(devices), "device"), start);
  }
  return devices.front();
}

// CUDA puts the fastest card first, which is the order of the bus among equals.
Handle find_by_number(const nvml::Library& nvml, std::int64_t number, bool in_bus_order) {
  const std::vector<Handle> cards = open_cards(nvml);
  if (number < 0 || number >= std::ssize(cards)) {
    fail(ErrorKind::not_found, "this job has GPU {}, and NVML shows it {}", number,
         count_of(std::ssize(cards), "card"));
  }
  const std::string model = nvml::text_from(nvml.name, cards.front());
  const auto upsets_order = [&](Handle card) {
    return is_divided(nvml, card) || (!in_bus_order && nvml::text_from(nvml.name, card) != model);
  };
  if (std::ranges::any_of(cards, upsets_order)) {
    fail(ErrorKind::not_found, "CUDA did not say which of this host's unlike devices is GPU {}", number);
  }
  return cards[static_cast<std::size_t>(number)];
}

Handle find_any(const nvml::Library& nvml, const GpuName& name) {
  for (const std::string kind : {"GPU-", "MIG-"}) {
    Handle device = nullptr;
    if (!name.cuda_uuid.empty() && nvml.by_uuid((kind + name.cuda_uuid).c_str(), &device)) return device;
  }
  if (!name.cuda_uuid.empty()) fail(ErrorKind::not_found, "NVML does not know CUDA's device {}", name.cuda_uuid);
  const auto number = parse_integer(name.granted);
  return number ? find_by_number(nvml, *number, name.in_bus_order) : find_by_uuid(nvml, name.granted);
}

}  // namespace

std::vector<Handle> usable_devices(const nvml::Library& nvml) {
  const std::vector<Handle> cards = open_cards(nvml);
  std::vector<Handle> devices = with_instances(nvml, cards);
  std::erase_if(devices, [&](Handle device) { return is_listed(device, cards) && is_divided(nvml, device); });
  return devices;
}

Handle find_gpu(const nvml::Library& nvml, const GpuName& name) {
  Handle device = find_any(nvml, name);
  if (Handle card = nullptr; !nvml.card_of(device, &card) && is_divided(nvml, device)) {
    fail(ErrorKind::not_found, "GPU {} is divided by MIG, and nothing says which instance is this job's", name.granted);
  }
  return device;
}

}  // namespace promptherd::worker
