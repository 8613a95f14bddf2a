#pragma once

#include <optional>

#include "worker/gpu/lookup.hpp"
#include "worker/gpu/reading.hpp"

namespace promptherd::worker {

// A granted GPU, as NVML shows it. Any call may hang with the driver. One thread uses it.
//
// A MIG instance has memory of its own. The rest is its card's, and of the power it gets the share of its slices.
class Device {
 public:
  // Throws an Error if NVML does not work or the device is not found.
  explicit Device(const GpuName& name);

  const wire::GpuIdentity& identity() const { return identity_; }

  // Leaves out the gauges unless `full`, since the PCIe traffic alone takes 40 ms to measure.
  Reading read(bool full);

 private:
  double share_of_card() const;
  wire::Figures read_gauges() const;
  wire::Figures read_counters() const;
  std::vector<std::int64_t> take_xids() const;

  nvml::Library nvml_;
  nvml::Handle device_;
  nvml::Handle card_ = nullptr;
  unsigned instance_ = nvml::no_instance;
  nvml::EventSet events_ = nullptr;  // Null if the device sends none.
  double xid_count_ = 0;
  wire::GpuIdentity identity_;
};

}  // namespace promptherd::worker
