#include "worker/agent/gpu_meter.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"
#include "common/system/process.hpp"
#include "worker/containers/gpu_choice.hpp"

namespace promptherd::worker {
namespace {

constexpr double longest_silence = 30;
constexpr Duration health_patience = 300ms;

bool has_any_gpu(const Share& share) { return share.device == "cuda" || !share.gpus.empty(); }

// One of the devices that the engine gets, as CUDA names it in the engine's own environment.
GpuName name_gpu(const wire::Ticket& ticket, const Share& share, int place) {
  Environment environment = without_tokens(current_environment());
  std::string granted = share.gpu_list();
  if (!ticket.container.runtime.empty())
    granted = choose_gpus(share.gpus, ticket.gpus, list_gpus(environment), environment, share.gpu_count).in_job;
  if (!granted.empty() || place > 0)
    environment[grant_variable] = granted = granted.empty() ? std::to_string(place) : split(granted, ',').at(place);
  const CommandResult cuda = run_command({{"/proc/self/exe", std::string(cuda_uuid_flag)}, environment}, 1min);
  return {.granted = granted.empty() ? "0" : granted,
          .cuda_uuid = std::string(cuda.success() ? trim(cuda.output) : ""),
          .in_bus_order = variable(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID"};
}

bool is_image(const wire::ResultFile& file) {
  constexpr std::array endings = {".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif"};
  return std::ranges::any_of(endings, [name = lower_case(file.name)](const char* end) { return name.ends_with(end); });
}

std::int64_t tokens_in(const wire::Report& report) {
  const Json* tokens = find_member(report.result.meta, "completion_tokens");
  if (tokens == nullptr || !tokens->is_number_integer()) return 0;
  return std::clamp<std::int64_t>(tokens->get<std::int64_t>(), 0, INT32_MAX);
}

}  // namespace

GpuMeter::GpuMeter(const wire::Ticket& ticket, const Share& share, int place, std::string label,
                   std::function<void(const std::string&)> on_fault)
    : label_(std::move(label)),
      on_fault_(std::move(on_fault)),
      heading_{.meter = random_hex(8), .has_gpu = has_any_gpu(share)},
      ledger_(has_any_gpu(share)) {
  if (!has_any_gpu(share)) return;
  const auto found = [this](const wire::GpuIdentity& gpu) {
    log::info("{}measuring {} ({}, driver {})", label_, gpu.uuid, gpu.name, gpu.driver);
    const std::scoped_lock lock(mutex_);
    heading_.gpu = gpu;
  };
  const auto gave_up = [this](const std::string& reason) {
    log::warn("{}the work goes on without GPU metrics: {}", label_, reason);
    const std::scoped_lock lock(mutex_);
    heading_.problem = reason;
  };
  sampler_.emplace([ticket, share, place] { return name_gpu(ticket, share, place); },
                   Sampler::Listener{found, [this](const Reading& reading) { take(reading); }, gave_up});
}

double GpuMeter::now() const { return std::chrono::duration<double>(Stopwatch::now() - start_).count(); }

void GpuMeter::take(const Reading& reading) {
  std::unique_lock lock(mutex_);
  read_at_ = now();
  if (const auto draw = tally_.add(reading, read_at_)) ledger_.add_energy(*draw, read_at_);
  if (tally_.fault().empty() || !heading_.fault.empty()) return;
  const std::string fault = heading_.fault = fmt::format("{} failed with {}", heading_.gpu.uuid, tally_.fault());
  lock.unlock();
  on_fault_(fault);
}

void GpuMeter::note_activity(Activity activity) {
  std::unique_lock lock(mutex_);
  // The power may change here, and a reading keeps the one side's energy from the other.
  const bool turns =
      !std::ranges::equal(activity.prompts | std::views::keys, ledger_.activity().prompts | std::views::keys);
  ledger_.set_activity(std::move(activity), now());
  lock.unlock();
  if (turns && sampler_) sampler_->read_soon();
}

void GpuMeter::note_result(const wire::Report& report) {
  if (!sampler_ || report.outcome != wire::Outcome::done) return;
  const std::scoped_lock lock(mutex_);
  ledger_.count_result(report.lease, std::ranges::count_if(report.result.files, is_image), tokens_in(report));
}

void GpuMeter::check() {
  if (sampler_) sampler_->read_now(health_patience);
}

wire::Usage GpuMeter::report() {
  const std::scoped_lock lock(mutex_);
  const double time = now();
  ++heading_.sequence;
  wire::Usage& usage = reported_ = heading_;
  tally_.fill(usage, time);
  ledger_.fill(usage, time);
  if (sampler_ && usage.problem.empty() && time - read_at_ > longest_silence) usage.problem = "NVML does not answer";
  return usage;
}

void GpuMeter::acknowledge(const std::vector<LeaseId>& held) {
  const std::scoped_lock lock(mutex_);
  tally_.acknowledge(reported_);
  ledger_.acknowledge(reported_, held);
}

bool GpuMeter::remembers(LeaseId lease) {
  const std::scoped_lock lock(mutex_);
  return ledger_.has(lease);
}

}  // namespace promptherd::worker
