// NVML's calls, as the real nvml.h declares them, over the devices of the world.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>
#include <numbers>

#include <nvml.h>

#include "tests/stand_ins/gpus/world.hpp"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct nvmlDevice_st {};

struct nvmlEventSet_st {
  nvmlDevice_t device = nullptr;
  std::size_t delivered = 0;
};

namespace {

using stand_in::World;

// A handle's place here is its device's among the world's `devices`: the cards in bus order, then MIG instances.
std::array<nvmlDevice_st, 64> handles;

template <class Action>
nvmlReturn_t on_world(const char* function, const Action& action) {
  const auto world = stand_in::current_world();
  const int trouble = stand_in::trouble_of(*world, function);
  return trouble != 0 ? static_cast<nvmlReturn_t>(trouble) : action(*world);
}

// What a device does not have is not supported.
template <class Action>
nvmlReturn_t on_device(const char* function, nvmlDevice_t handle, const char* key, const Action& action) {
  return on_world(function, [&](const World& world) {
    const World& device = world["devices"].at(static_cast<std::size_t>(handle - handles.data()));
    if (const int trouble = stand_in::trouble_of(device, function)) return static_cast<nvmlReturn_t>(trouble);
    if (!device.contains(key) || device[key].is_null()) return NVML_ERROR_NOT_SUPPORTED;
    action(device[key], device);
    return NVML_SUCCESS;
  });
}

template <class Number>
nvmlReturn_t get(const char* function, nvmlDevice_t handle, const char* key, Number* number) {
  return on_device(function, handle, key, [&](const World& value, const World&) { *number = value.get<Number>(); });
}

void copy_text(const std::string& text, char* buffer, unsigned length) { buffer[text.copy(buffer, length - 1)] = '\0'; }

// Opens the nth device that is `wanted`.
template <class Wanted>
nvmlReturn_t open(const char* function, unsigned n, nvmlDevice_t* handle, const Wanted& wanted) {
  return on_world(function, [&](const World& world) {
    for (std::size_t i = 0; i < world["devices"].size(); ++i) {
      if (!wanted(world["devices"][i]) || n-- > 0) continue;
      if (world["devices"][i].value("hidden", false)) return NVML_ERROR_NO_PERMISSION;
      *handle = &handles.at(i);
      return NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_FOUND;
  });
}

bool is_card(const World& device) { return !device.contains("card"); }

double now() { return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count(); }

// The power is a staircase of `steps`, [time, watts], with a sine wave of `swing` watts and `period` seconds on top.
double watts_at(const World& power, double time) {
  double watts = 0;
  for (const World& step : power["steps"]) watts = step[0] <= time ? step[1].get<double>() : watts;
  return watts + power["swing"].get<double>() * std::sin(2 * std::numbers::pi * time / power["period"].get<double>());
}

double joules_between(const World& power, double start, double end) {
  const double pace = 2 * std::numbers::pi / power["period"].get<double>();
  double joules = power["swing"].get<double>() * (std::cos(pace * start) - std::cos(pace * end)) / pace;
  double before = 0;
  for (const World& step : power["steps"]) {
    joules += (step[1].get<double>() - before) * std::max(0.0, end - std::max(start, step[0].get<double>()));
    before = step[1];
  }
  return joules;
}

}  // namespace

nvmlReturn_t nvmlInit_v2() {
  return on_world(__func__, [](const World&) { return NVML_SUCCESS; });
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  return on_world(__func__, [&](const World& world) {
    copy_text(world["driver"], version, length);
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  return on_world(__func__, [&](const World& world) {
    *count = static_cast<unsigned>(std::count_if(world["devices"].begin(), world["devices"].end(), is_card));
    return NVML_SUCCESS;
  });
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return open(__func__, index, device, is_card);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  return open(__func__, 0, device, [&](const World& candidate) { return candidate["uuid"] == uuid; });
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return on_device(__func__, device, "uuid", [&](const World& text, const World&) { copy_text(text, uuid, length); });
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned length) {
  return on_device(__func__, device, "name", [&](const World& text, const World&) { copy_text(text, name, length); });
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  return on_device(__func__, device, "max_instances", [&](const World&, const World&) { *current = *pending = 1; });
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned* count) {
  return get(__func__, device, "max_instances", count);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t* instance) {
  return open(__func__, index, instance,
              [&](const World& candidate) { return candidate.value("card", -1) == device - handles.data(); });
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t instance, nvmlDevice_t* device) {
  return on_device(__func__, instance, "card",
                   [&](const World& card, const World&) { *device = &handles.at(card.get<std::size_t>()); });
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
  return get(__func__, device, "instance_id", id);
}

nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t device, nvmlDeviceAttributes_t* attributes) {
  return on_device(__func__, device, "slices", [&](const World& slices, const World&) {
    *attributes = {.gpuInstanceSliceCount = slices, .computeInstanceSliceCount = slices};
  });
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long* energy) {
  return on_device(__func__, device, "counting_since", [&](const World& since, const World& card) {
    *energy = static_cast<unsigned long long>(1000 * joules_between(card["power"], since, now()));
  });
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned* power) {
  return on_device(__func__, device, "power", [&](const World& curve, const World&) {
    *power = static_cast<unsigned>(std::lround(1000 * watts_at(curve, now())));
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return on_device(__func__, device, "memory_used", [&](const World& used, const World& owner) {
    *memory = {.total = owner["memory_total"], .used = used};
  });
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  return on_device(__func__, device, "memory_used", [&](const World& used, const World& owner) {
    *memory = {.version = nvmlMemory_v2, .total = owner["memory_total"], .used = used};
  });
}

// Only for a caller that leaves no room, and so asks whether there are any.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t*) {
  if (*count != 0) return NVML_ERROR_INVALID_ARGUMENT;
  const nvmlReturn_t status = get(__func__, device, "processes", count);
  return *count > 0 ? NVML_ERROR_INSUFFICIENT_SIZE : status;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  return on_device(__func__, device, "sm_percent", [&](const World& busy, const World& card) {
    *utilization = {.gpu = busy, .memory = card["memory_percent"]};
  });
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned* clock) {
  if (type != NVML_CLOCK_SM && type != NVML_CLOCK_MEM) return NVML_ERROR_NOT_SUPPORTED;
  return get(__func__, device, type == NVML_CLOCK_SM ? "sm_clock" : "memory_clock", clock);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned* celsius) {
  return sensor == NVML_TEMPERATURE_GPU ? get(__func__, device, "temperature", celsius) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter, unsigned* value) {
  return get(__func__, device, counter == NVML_PCIE_UTIL_RX_BYTES ? "pcie_rx_kib" : "pcie_tx_kib", value);
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned* value) {
  return get(__func__, device, "pcie_replays", value);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long* count) {
  if (counter != NVML_VOLATILE_ECC) return NVML_ERROR_NOT_SUPPORTED;
  return get(__func__, device, type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "ecc_corrected" : "ecc_uncorrected", count);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* values) {
  const std::map<unsigned, const char*> keys = {{NVML_FI_DEV_PERF_POLICY_POWER, "power_slowdown_ns"},
                                                {NVML_FI_DEV_PERF_POLICY_THERMAL, "thermal_slowdown_ns"},
                                                {NVML_FI_DEV_PERF_POLICY_SYNC_BOOST, "sync_boost_ns"}};
  for (nvmlFieldValue_t* field = values; field != values + count; ++field) {
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->nvmlReturn =
        get(__func__, device, keys.contains(field->fieldId) ? keys.at(field->fieldId) : "", &field->value.ullVal);
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  thread_local nvmlEventSet_st only;
  *set = &only;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
  if (types != nvmlEventTypeXidCriticalError) return NVML_ERROR_NOT_SUPPORTED;
  return on_device(__func__, device, "xids", [&](const World& xids, const World&) { *set = {device, xids.size()}; });
}

// Each of a card's `xids` is [number, the instance's id or -1].
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* data, unsigned) {
  const std::size_t before = set->delivered;
  const nvmlReturn_t status = on_device(__func__, set->device, "xids", [&](const World& xids, const World&) {
    if (set->delivered >= xids.size()) return;
    const World& xid = xids[set->delivered++];
    *data = {set->device, nvmlEventTypeXidCriticalError, xid[0], static_cast<unsigned>(xid[1].get<int>()), 0};
  });
  return status == NVML_SUCCESS && set->delivered == before ? NVML_ERROR_TIMEOUT : status;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
