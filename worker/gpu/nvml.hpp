// The part of NVML that we use, loaded at run time. It is declared here so that the worker builds without nvml.h.
// The stand-in library of the tests checks each type, number and signature against that header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "worker/gpu/library.hpp"

namespace promptherd::worker::nvml {

using Handle = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using Processes = struct OpaqueProcess*;  // Only counted, so none is ever passed.
using Count = unsigned long long;

inline constexpr unsigned text_size = 96;
inline constexpr int sm_clock = 1;
inline constexpr int memory_clock = 2;
inline constexpr int pcie_sent = 0;
inline constexpr int pcie_received = 1;
inline constexpr int die_sensor = 0;
inline constexpr int corrected_errors = 0;
inline constexpr int uncorrected_errors = 1;
inline constexpr int since_driver_load = 0;
inline constexpr Count xid_event = 8;
inline constexpr unsigned no_instance = 0xFFFFFFFF;
inline constexpr int count_type = 3;
inline constexpr int insufficient_size = 7;
inline constexpr int driver_not_loaded = 9;
inline constexpr int version_mismatch = 18;

// Nanoseconds. The newer fields for heat have other numbers in each release; these have stayed.
inline constexpr unsigned power_slowdown_field = 74;
inline constexpr unsigned thermal_slowdown_field = 75;
inline constexpr unsigned sync_boost_field = 76;

struct Memory {
  Count total, free, used;
};

struct Memory2 {
  unsigned version = sizeof(Memory2) | 2U << 24U;
  Count total = 0, reserved = 0, free = 0, used = 0;
};

struct Utilization {
  unsigned gpu, memory;
};

struct Attributes {
  unsigned multiprocessors, copy_engines, decoders, encoders, jpeg_engines, flow_engines, gpu_slices, compute_slices;
  Count memory_mib;
};

struct Field {
  unsigned id, scope;
  std::int64_t time, latency;
  int type, status;
  Count value;
};

struct Event {
  Handle device;
  Count type, data;
  unsigned gpu_instance, compute_instance;
};

// Any call may hang. Each returns whether it succeeded.
struct Library : DriverLibrary {
  // Throws an Error if NVML cannot be loaded or does not start.
  Library();

  Function<> init{*this, "nvmlInit_v2"};
  Function<char*, unsigned> driver_version{*this, "nvmlSystemGetDriverVersion"};
  Function<unsigned*> count{*this, "nvmlDeviceGetCount_v2"};
  Function<unsigned, Handle*> by_index{*this, "nvmlDeviceGetHandleByIndex_v2"};
  Function<const char*, Handle*> by_uuid{*this, "nvmlDeviceGetHandleByUUID"};
  Function<Handle, char*, unsigned> uuid{*this, "nvmlDeviceGetUUID"};
  Function<Handle, char*, unsigned> name{*this, "nvmlDeviceGetName"};

  Function<Handle, unsigned*, unsigned*> mig_mode{*this, "nvmlDeviceGetMigMode"};
  Function<Handle, unsigned*> max_instances{*this, "nvmlDeviceGetMaxMigDeviceCount"};
  Function<Handle, unsigned, Handle*> instance{*this, "nvmlDeviceGetMigDeviceHandleByIndex"};
  Function<Handle, Handle*> card_of{*this, "nvmlDeviceGetDeviceHandleFromMigDeviceHandle"};
  Function<Handle, unsigned*> instance_id{*this, "nvmlDeviceGetGpuInstanceId"};
  Function<Handle, Attributes*> attributes{*this, "nvmlDeviceGetAttributes_v2"};

  Function<Handle, Count*> millijoules{*this, "nvmlDeviceGetTotalEnergyConsumption"};
  Function<Handle, unsigned*> milliwatts{*this, "nvmlDeviceGetPowerUsage"};
  Function<Handle, Memory*> memory{*this, "nvmlDeviceGetMemoryInfo"};
  Function<Handle, Memory2*> memory2{*this, "nvmlDeviceGetMemoryInfo_v2"};
  Function<Handle, unsigned*, Processes> processes{*this, "nvmlDeviceGetComputeRunningProcesses_v3"};
  Function<Handle, Utilization*> utilization{*this, "nvmlDeviceGetUtilizationRates"};
  Function<Handle, int, unsigned*> clock{*this, "nvmlDeviceGetClockInfo"};
  Function<Handle, int, unsigned*> temperature{*this, "nvmlDeviceGetTemperature"};
  Function<Handle, int, unsigned*> pcie_kilobytes{*this, "nvmlDeviceGetPcieThroughput"};
  Function<Handle, unsigned*> pcie_replays{*this, "nvmlDeviceGetPcieReplayCounter"};
  Function<Handle, int, int, Count*> ecc_errors{*this, "nvmlDeviceGetTotalEccErrors"};
  Function<Handle, int, Field*> fields{*this, "nvmlDeviceGetFieldValues"};

  Function<EventSet*> make_events{*this, "nvmlEventSetCreate"};
  Function<Handle, Count, EventSet> register_events{*this, "nvmlDeviceRegisterEvents"};
  Function<EventSet, Event*, unsigned> next_event{*this, "nvmlEventSetWait_v2"};
};

// Of a card or a MIG instance. Empty if NVML does not say.
std::optional<Memory> memory_of(const Library& nvml, Handle device);

// What a call such as `uuid` or `name` says. Empty if it fails.
template <class Call, class... Args>
std::string text_from(const Call& call, Args... args) {
  std::string text(text_size + 1, '\0');
  text.resize(call(args..., text.data(), text_size) ? text.find('\0') : 0);
  return text;
}

}  // namespace promptherd::worker::nvml
