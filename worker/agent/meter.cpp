#include "worker/agent/meter.hpp"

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

constexpr double report_interval = 1;
constexpr double longest_silence = 30;
constexpr Duration health_patience = 300ms;

bool has_gpu(const Share& share) { return share.device == "cuda" || !share.gpus.empty(); }

// The others leave the engine to a daemon, and our child is only its client.
bool runs_under_reaper(const wire::Container& container) {
  return container.runtime != "docker" && container.runtime != "podman" && container.runtime != "pyxis";
}

// The first device that the engine gets, as CUDA names it in the engine's own environment.
GpuName name_gpu(const wire::Ticket& ticket, const Share& share) {
  Environment environment = without_tokens(current_environment());
  std::string granted = share.gpu_list();
  if (!ticket.container.runtime.empty())
    granted = choose_gpus(share.gpus, ticket.gpus, list_gpus(environment), environment).in_job;
  if (!granted.empty()) environment[grant_variable] = granted;
  const CommandResult cuda = run_command({{"/proc/self/exe", std::string(cuda_uuid_flag)}, environment}, 1min);
  return {.granted = granted.empty() ? "0" : granted.substr(0, granted.find(',')),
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

Meter::Meter(const wire::Ticket& ticket, const Share& share, std::string label,
             std::function<void(const std::string&)> on_fault)
    : label_(std::move(label)),
      on_fault_(std::move(on_fault)),
      sees_engines_(runs_under_reaper(ticket.container)),
      heading_{.meter = random_hex(8), .has_gpu = has_gpu(share)},
      ledger_(has_gpu(share)) {
  if (!has_gpu(share)) return;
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
  sampler_.emplace([ticket, share] { return name_gpu(ticket, share); },
                   Sampler::Listener{found, [this](const Reading& reading) { take(reading); }, gave_up});
}

double Meter::now() const { return std::chrono::duration<double>(Stopwatch::now() - start_).count(); }

void Meter::take(const Reading& reading) {
  std::unique_lock lock(mutex_);
  read_at_ = now();
  if (const auto draw = tally_.add(reading, read_at_)) ledger_.add_energy(*draw, read_at_);
  if (tally_.fault().empty() || !heading_.fault.empty()) return;
  const std::string fault = heading_.fault = fmt::format("{} failed with {}", heading_.gpu.uuid, tally_.fault());
  lock.unlock();
  on_fault_(fault);
}

void Meter::note_activity(Activity activity) {
  std::unique_lock lock(mutex_);
  // The power may change here, and a reading keeps the one side's energy from the other.
  const bool turns =
      !std::ranges::equal(activity.prompts | std::views::keys, ledger_.activity().prompts | std::views::keys);
  ledger_.set_activity(std::move(activity), now());
  lock.unlock();
  if (turns && sampler_) sampler_->read_soon();
}

void Meter::note_result(const wire::Report& report) {
  if (!sampler_ || report.outcome != wire::Outcome::done) return;
  const std::scoped_lock lock(mutex_);
  ledger_.count_result(report.lease, std::ranges::count_if(report.result.files, is_image), tokens_in(report));
}

void Meter::check_gpu() {
  if (sampler_) sampler_->read_now(health_patience);
}

void Meter::report(wire::SyncRequest& request, bool run_dry) {
  std::unique_lock lock(mutex_);
  const double time = now();
  const bool is_due = !reported_at_ || time - *reported_at_ >= report_interval || !request.leaving.empty();
  // A campaign may end with this call, and whoever waits for that looks at its energy next.
  if (!is_due && !(run_dry && sampler_)) return;
  if (is_due) reported_at_ = time;
  ++heading_.sequence;
  wire::Usage& usage = request.usage.emplace(heading_);
  tally_.fill(usage, time);
  ledger_.fill(usage, time);
  if (sampler_ && usage.problem.empty() && time - read_at_ > longest_silence) usage.problem = "NVML does not answer";
  lock.unlock();
  if (!sees_engines_) return;
  if (is_due) engines_.measure();
  engines_.fill(usage);
}

void Meter::acknowledge(const wire::SyncRequest& request) {
  if (!request.usage) return;
  const std::scoped_lock lock(mutex_);
  tally_.acknowledge(*request.usage);
  ledger_.acknowledge(*request.usage, request.held);
}

}  // namespace promptherd::worker
