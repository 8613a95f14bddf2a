#include "worker/agent/meter.hpp"

#include <algorithm>
#include <set>

#include "worker/containers/container.hpp"

namespace promptherd::worker {

Meter::Meter(const wire::Ticket& ticket, const Share& share, const std::string& label,
             const std::function<void(const std::string&)>& on_fault)
    : sees_engines_(runs_under_reaper(ticket.container)) {
  for (int place = 0; place < share.gpu_count; ++place) gpus_.emplace_back(ticket, share, place, label, on_fault);
}

void Meter::note_activity(const Activity& activity) {
  for (GpuMeter& gpu : gpus_) gpu.note_activity(activity);
}

void Meter::check_gpu() {
  for (GpuMeter& gpu : gpus_) gpu.check();
}

// A GPU lists only the leases that have changed for it. Takes those out of the usages, and returns the sums.
std::vector<wire::LeaseUsage> Meter::add_up(std::vector<wire::Usage>& usages) {
  std::set<LeaseId> changed;
  for (std::size_t place = 0; place < usages.size(); ++place) {
    for (const wire::LeaseUsage& part : std::exchange(usages[place].leases, {})) {
      parts_.try_emplace(part.lease, usages.size()).first->second[place] = part;
      changed.insert(part.lease);
    }
  }
  std::vector<wire::LeaseUsage> sums;
  for (const LeaseId lease : changed) {
    wire::LeaseUsage& sum = sums.emplace_back(wire::LeaseUsage{.lease = lease, .metered = true});
    for (const wire::LeaseUsage& part : parts_.at(lease)) {
      sum.seconds += part.seconds;
      sum.joules += part.joules;
      sum.images += part.images;
      sum.tokens += part.tokens;
      sum.metered &= part.metered;
    }
  }
  return sums;
}

void Meter::report(wire::SyncRequest& request, bool run_dry) {
  const bool is_due = !reported_at_ || elapsed_since(*reported_at_) >= 1s || !request.leaving.empty();
  // A campaign may end with this call, and whoever waits for that looks at its energy next.
  if (!is_due && !(run_dry && gpus_.front().has_gpu())) return;
  if (is_due) reported_at_ = Stopwatch::now();
  std::vector<wire::Usage> usages(gpus_.size());
  std::ranges::transform(gpus_, usages.begin(), &GpuMeter::report);
  std::vector<wire::LeaseUsage> leases = add_up(usages);
  request.other_gpus.assign(usages.begin() + 1, usages.end());
  wire::Usage& usage = request.usage.emplace(std::move(usages.front()));
  usage.leases = std::move(leases);
  if (!sees_engines_) return;
  if (is_due) engines_.measure();
  engines_.fill(usage);
}

void Meter::acknowledge(const wire::SyncRequest& request) {
  if (!request.usage) return;
  for (GpuMeter& gpu : gpus_) gpu.acknowledge(request.held);
  std::erase_if(parts_, [&](const auto& entry) {
    return std::ranges::none_of(gpus_, [&](GpuMeter& gpu) { return gpu.remembers(entry.first); });
  });
}

}  // namespace promptherd::worker
