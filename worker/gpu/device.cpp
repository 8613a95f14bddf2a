#include "worker/gpu/device.hpp"

#include <array>

#include "common/base/error.hpp"

namespace promptherd::worker {
namespace {

// A failing card sends them without end.
constexpr int max_events_per_reading = 64;

// Some calls succeed and give -1 for a figure that they lack.
template <class Number, class Call, class... Args>
std::optional<double> figure(const Call& call, Args... args) {
  Number value = 0;
  if (!call(args..., &value) || value == static_cast<Number>(-1)) return std::nullopt;
  return static_cast<double>(value);
}

void put(wire::Figures& figures, const char* name, std::optional<double> value, double factor = 1) {
  if (value) figures[name] = *value * factor;
}

}  // namespace

Device::Device(const GpuName& name) : device_(find_gpu(nvml_, name)) {
  if (!nvml_.card_of(device_, &card_)) card_ = device_;
  if (card_ != device_ && !nvml_.instance_id(device_, &instance_)) instance_ = nvml::no_instance;
  identity_ = {
      .uuid = nvml::text_from(nvml_.uuid, device_),
      .name = nvml::text_from(nvml_.name, device_),
      .driver = nvml::text_from(nvml_.driver_version),
      .memory_bytes = static_cast<std::int64_t>(nvml::memory_of(nvml_, device_).value_or(nvml::Memory{}).total),
      .share = share_of_card()};
  if (identity_.uuid.empty()) fail(ErrorKind::unavailable, "NVML does not tell the UUID of GPU {}", name.granted);
  if (!nvml_.make_events(&events_) || !nvml_.register_events(card_, nvml::xid_event, events_)) events_ = nullptr;
}

Reading Device::read(bool full) {
  Reading reading{.gauges = full ? read_gauges() : wire::Figures(),
                  .counters = read_counters(),
                  .xids = take_xids(),
                  .is_instance = card_ != device_};
  xid_count_ += static_cast<double>(reading.xids.size());
  if (events_ != nullptr) reading.counters["xid_errors"] = xid_count_;
  if (identity_.share == 0) return reading;

  // These come last, so that they are true of the moment at which the reading arrives.
  const double factor = identity_.share / 1000;
  if (const auto milliwatts = figure<unsigned>(nvml_.milliwatts, card_)) reading.watts = *milliwatts * factor;
  if (const auto millijoules = figure<nvml::Count>(nvml_.millijoules, card_)) reading.joules = *millijoules * factor;
  if (full) put(reading.gauges, "power_watts", reading.watts);
  return reading;
}

// A card has as many slices as it can have instances.
double Device::share_of_card() const {
  if (card_ == device_) return 1;
  nvml::Attributes attributes{};
  unsigned slices = 0;
  if (!nvml_.attributes(device_, &attributes) || !nvml_.max_instances(card_, &slices) || slices == 0) return 0;
  return static_cast<double>(attributes.compute_slices) / slices;
}

wire::Figures Device::read_gauges() const {
  wire::Figures gauges;
  if (const auto bytes = nvml::memory_of(nvml_, device_))
    gauges["memory_used_bytes"] = static_cast<double>(bytes->used);
  if (nvml::Utilization busy{}; nvml_.utilization(device_, &busy) && busy.gpu <= 100 && busy.memory <= 100) {
    gauges["sm_percent"] = busy.gpu;
    gauges["memory_percent"] = busy.memory;
  }
  put(gauges, "sm_clock_mhz", figure<unsigned>(nvml_.clock, card_, nvml::sm_clock));
  put(gauges, "memory_clock_mhz", figure<unsigned>(nvml_.clock, card_, nvml::memory_clock));
  put(gauges, "temperature_celsius", figure<unsigned>(nvml_.temperature, card_, nvml::die_sensor));
  put(gauges, "pcie_rx_bytes_per_second", figure<unsigned>(nvml_.pcie_kilobytes, card_, nvml::pcie_received), 1024);
  put(gauges, "pcie_tx_bytes_per_second", figure<unsigned>(nvml_.pcie_kilobytes, card_, nvml::pcie_sent), 1024);
  return gauges;
}

wire::Figures Device::read_counters() const {
  wire::Figures counters;
  const auto ecc = [&](int kind) {
    return figure<nvml::Count>(nvml_.ecc_errors, card_, kind, nvml::since_driver_load);
  };
  put(counters, "ecc_corrected_errors", ecc(nvml::corrected_errors));
  put(counters, "ecc_uncorrected_errors", ecc(nvml::uncorrected_errors));
  put(counters, "pcie_replays", figure<unsigned>(nvml_.pcie_replays, card_));

  constexpr std::array names = {"power_slowdown_seconds", "thermal_slowdown_seconds", "sync_boost_slowdown_seconds"};
  std::array<nvml::Field, names.size()> fields = {
      {{.id = nvml::power_slowdown_field}, {.id = nvml::thermal_slowdown_field}, {.id = nvml::sync_boost_field}}};
  if (!nvml_.fields(card_, static_cast<int>(fields.size()), fields.data())) return counters;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const nvml::Field& field = fields.at(i);
    if (field.status == 0 && field.type == nvml::count_type)
      counters[names.at(i)] = static_cast<double>(field.value) / 1e9;
  }
  return counters;
}

std::vector<std::int64_t> Device::take_xids() const {
  std::vector<std::int64_t> xids;
  nvml::Event event{};
  for (int n = 0; events_ != nullptr && n < max_events_per_reading && nvml_.next_event(events_, &event, 0); ++n) {
    const bool is_ours = card_ == device_ || event.gpu_instance == nvml::no_instance || event.gpu_instance == instance_;
    if (event.type == nvml::xid_event && is_ours) xids.push_back(static_cast<std::int64_t>(event.data));
  }
  return xids;
}

}  // namespace promptherd::worker
