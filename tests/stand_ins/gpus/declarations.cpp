// Holds the worker's own declarations of NVML to the real header. It compiles, or they differ.
#include <cstddef>
#include <type_traits>

#include <nvml.h>

#include "worker/gpu/nvml.hpp"

namespace promptherd::worker::nvml {

// Our type for one of NVML's.
template <class Real>
struct Ours {  // NOLINT(misc-use-internal-linkage)
  using type = std::conditional_t<std::is_enum_v<Real> && sizeof(Real) == sizeof(int), int, Real>;
};
template <class Real>
struct Ours<Real*> {
  using type = Ours<Real>::type*;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SAME_TYPE(real, ours) \
  template <>                 \
  struct Ours<real> {         \
    using type = ours;        \
  };                          \
  static_assert(sizeof(real) == sizeof(ours))
// NOLINTEND(bugprone-macro-parentheses)
#define SAME_MEMBER(real, real_member, ours, our_member)                     \
  static_assert(offsetof(real, real_member) == offsetof(ours, our_member) && \
                sizeof(real::real_member) == sizeof(ours::our_member))
#define SAME_CALL(real, ours) static_assert(std::is_same_v<decltype(our_form_of(real)), decltype(Library::ours)>)

template <class... Args>
DriverLibrary::Function<typename Ours<Args>::type...> our_form_of(nvmlReturn_t (*)(Args...));

// NOLINTBEGIN(bugprone-sizeof-expression)
SAME_TYPE(nvmlDevice_t, Handle);
SAME_TYPE(nvmlEventSet_t, EventSet);
SAME_TYPE(nvmlProcessInfo_t*, Processes);
// NOLINTEND(bugprone-sizeof-expression)
SAME_TYPE(nvmlMemory_t, Memory);
SAME_TYPE(nvmlMemory_v2_t, Memory2);
SAME_TYPE(nvmlUtilization_t, Utilization);
SAME_TYPE(nvmlDeviceAttributes_t, Attributes);
SAME_TYPE(nvmlFieldValue_t, Field);
SAME_TYPE(nvmlEventData_t, Event);

SAME_MEMBER(nvmlMemory_t, total, Memory, total);
SAME_MEMBER(nvmlMemory_t, used, Memory, used);
SAME_MEMBER(nvmlMemory_v2_t, total, Memory2, total);
SAME_MEMBER(nvmlMemory_v2_t, used, Memory2, used);
SAME_MEMBER(nvmlUtilization_t, memory, Utilization, memory);
SAME_MEMBER(nvmlDeviceAttributes_t, computeInstanceSliceCount, Attributes, compute_slices);
SAME_MEMBER(nvmlFieldValue_t, fieldId, Field, id);
SAME_MEMBER(nvmlFieldValue_t, valueType, Field, type);
SAME_MEMBER(nvmlFieldValue_t, nvmlReturn, Field, status);
SAME_MEMBER(nvmlFieldValue_t, value, Field, value);
SAME_MEMBER(nvmlEventData_t, eventType, Event, type);
SAME_MEMBER(nvmlEventData_t, eventData, Event, data);
SAME_MEMBER(nvmlEventData_t, gpuInstanceId, Event, gpu_instance);

SAME_CALL(nvmlInit_v2, init);
SAME_CALL(nvmlSystemGetDriverVersion, driver_version);
SAME_CALL(nvmlDeviceGetCount_v2, count);
SAME_CALL(nvmlDeviceGetHandleByIndex_v2, by_index);
SAME_CALL(nvmlDeviceGetHandleByUUID, by_uuid);
SAME_CALL(nvmlDeviceGetUUID, uuid);
SAME_CALL(nvmlDeviceGetName, name);
SAME_CALL(nvmlDeviceGetMigMode, mig_mode);
SAME_CALL(nvmlDeviceGetMaxMigDeviceCount, max_instances);
SAME_CALL(nvmlDeviceGetMigDeviceHandleByIndex, instance);
SAME_CALL(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, card_of);
SAME_CALL(nvmlDeviceGetGpuInstanceId, instance_id);
SAME_CALL(nvmlDeviceGetAttributes_v2, attributes);
SAME_CALL(nvmlDeviceGetTotalEnergyConsumption, millijoules);
SAME_CALL(nvmlDeviceGetPowerUsage, milliwatts);
SAME_CALL(nvmlDeviceGetMemoryInfo, memory);
SAME_CALL(nvmlDeviceGetMemoryInfo_v2, memory2);
SAME_CALL(nvmlDeviceGetComputeRunningProcesses_v3, processes);
SAME_CALL(nvmlDeviceGetUtilizationRates, utilization);
SAME_CALL(nvmlDeviceGetClockInfo, clock);
SAME_CALL(nvmlDeviceGetTemperature, temperature);
SAME_CALL(nvmlDeviceGetPcieThroughput, pcie_kilobytes);
SAME_CALL(nvmlDeviceGetPcieReplayCounter, pcie_replays);
SAME_CALL(nvmlDeviceGetTotalEccErrors, ecc_errors);
SAME_CALL(nvmlDeviceGetFieldValues, fields);
SAME_CALL(nvmlEventSetCreate, make_events);
SAME_CALL(nvmlDeviceRegisterEvents, register_events);
SAME_CALL(nvmlEventSetWait_v2, next_event);

static_assert(text_size >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(text_size >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(text_size >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
static_assert(sm_clock == NVML_CLOCK_SM && memory_clock == NVML_CLOCK_MEM);
static_assert(pcie_sent == NVML_PCIE_UTIL_TX_BYTES && pcie_received == NVML_PCIE_UTIL_RX_BYTES);
static_assert(die_sensor == NVML_TEMPERATURE_GPU && since_driver_load == NVML_VOLATILE_ECC);
static_assert(corrected_errors == NVML_MEMORY_ERROR_TYPE_CORRECTED);
static_assert(uncorrected_errors == NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
static_assert(xid_event == nvmlEventTypeXidCriticalError && count_type == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
static_assert(power_slowdown_field == NVML_FI_DEV_PERF_POLICY_POWER);
static_assert(thermal_slowdown_field == NVML_FI_DEV_PERF_POLICY_THERMAL);
static_assert(sync_boost_field == NVML_FI_DEV_PERF_POLICY_SYNC_BOOST);
static_assert(Memory2().version == nvmlMemory_v2);
static_assert(driver_not_loaded == NVML_ERROR_DRIVER_NOT_LOADED &&
              version_mismatch == NVML_ERROR_LIB_RM_VERSION_MISMATCH);
static_assert(insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(DriverLibrary::no_such_function == NVML_ERROR_FUNCTION_NOT_FOUND);

}  // namespace promptherd::worker::nvml
