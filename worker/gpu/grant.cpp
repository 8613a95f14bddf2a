#include "worker/gpu/grant.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::worker {
namespace {

std::vector<std::string> gpus_in(const std::string& grant) {
  std::vector<std::string> gpus;
  for (const std::string& entry : split(grant, ',')) {
    const std::string gpu(trim(entry));
    // CUDA stops at the first invalid entry. Slurm writes NoDevFiles where a GPU has no device file.
    if (gpu.empty() || gpu.starts_with('-') || gpu == "NoDevFiles") break;
    if (std::ranges::find(gpus, gpu) == gpus.end()) gpus.push_back(gpu);
  }
  return gpus;
}

std::string device_of(const wire::Ticket& ticket) {
  if (ticket.device != "auto") return ticket.device;
  return ticket.gpus > 0 ? "cuda" : "cpu";
}

}  // namespace

std::vector<Share> divide_grant(const wire::Ticket& ticket, const Environment& environment) {
  const std::string device = device_of(ticket);
  const auto grant = environment.find(grant_variable);
  std::vector<Share> shares;
  if (grant != environment.end()) {
    const std::vector<std::string> gpus = gpus_in(grant->second);
    if (gpus.empty() && device == "cuda") {
      refuse(R"(this job was granted no GPU: {} is '{}'. Check the pool's queue and gpus, or set its device = "cpu".)",
             grant_variable, grant->second);
    }
    for (const std::string& gpu : gpus) {
      if (std::ssize(shares) < ticket.gpus) shares.push_back({.gpu = gpu, .visible = gpu, .device = device});
    }
  }
  if (shares.empty()) {
    shares.push_back({.device = device});
    // The node's GPUs are other jobs'.
    if (ticket.gpus == 0 && device == "cpu" && grant == environment.end()) shares.back().visible = "";
  }
  if (ticket.cpus > 0) {
    for (Share& share : shares) share.threads = std::max(1, ticket.cpus / static_cast<int>(shares.size()));
  }
  return shares;
}

}  // namespace promptherd::worker
