#include "worker/gpu/grant.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/job_faults.hpp"

namespace promptherd::worker {
namespace {

std::vector<std::string> gpus_in(const std::string& grant) {
  std::vector<std::string> gpus;
  for (const std::string& entry : split(grant, ',')) {
    const std::string gpu(trim(entry));
    // CUDA stops at the first invalid entry. Slurm writes NoDevFiles where a GPU has no device file, and HTCondor
    // 10000 for a slot without one.
    if (gpu.empty() || gpu.starts_with('-') || gpu == "NoDevFiles" || gpu == "10000") break;
    if (std::ranges::find(gpus, gpu) == gpus.end()) gpus.push_back(gpu);
  }
  return gpus;
}

std::string cuda_name_of(const std::string& id, const wire::Ticket& ticket) {
  const auto listed = std::ranges::find(ticket.gpu_ids, id);
  if (listed != ticket.gpu_ids.end()) return std::to_string(listed - ticket.gpu_ids.begin());
  if (ticket.gpu_ids.empty() && (parse_integer(id) || id.starts_with("GPU-") || id.starts_with("MIG-"))) return id;
  // GPU1 is the first card at one site and the second at another, and a wrong guess takes somebody else's.
  refuse(
      R"(this job was granted '{}' in {}, and nothing says which card that is. List a node's ids in CUDA's order in the pool, as in gpu_ids = ["GPU1", "GPU2"].)",
      id, ticket.grant_variable);
}

// A prolog that has set CUDA's variable may have renumbered the cards, so Grid Engine's own counts only without it.
std::optional<std::string> find_grant(const wire::Ticket& ticket, const Environment& environment) {
  if (const auto given = environment.find(grant_variable); given != environment.end()) return given->second;
  const auto ids = variable(environment, ticket.grant_variable);
  // A resource that is only counted has its amount there, as in 1.000000.
  if (!ids || (contains(*ids, ".") && parse_integer(replace_all(*ids, ".", "")))) return std::nullopt;
  std::string grant;
  for (const std::string& id : split(*ids, ' '))
    grant += (ticket.device == "cpu" && ticket.gpu_ids.empty() ? id : cuda_name_of(id, ticket)) + ",";
  return grant;
}

// By the pool, or else by Slurm or Grid Engine. HTCondor sets OMP_NUM_THREADS, which libtorch reads itself.
int granted_cpus(const wire::Ticket& ticket, const Environment& environment) {
  if (ticket.cpus > 0) return ticket.cpus;
  for (const char* name : {"SLURM_CPUS_ON_NODE", "NSLOTS"}) {
    const auto count = parse_integer(variable(environment, name).value_or(""));
    if (count && *count > 0 && *count <= 4096) return static_cast<int>(*count);
  }
  return 0;
}

std::string device_of(const wire::Ticket& ticket) {
  if (ticket.device != "auto") return ticket.device;
  return ticket.gpus > 0 ? "cuda" : "cpu";
}

}  // namespace

std::string Share::gpu_list() const { return fmt::format("{}", fmt::join(gpus, ",")); }

bool lacks_grant(const wire::Ticket& ticket, const Environment& environment) {
  // Some sites name a job's GPUs for its containers alone.
  const std::string for_containers = variable(environment, "NVIDIA_VISIBLE_DEVICES").value_or("");
  return ticket.gpus > 0 && device_of(ticket) == "cuda" && !find_grant(ticket, environment) &&
         for_containers.find_first_of("0123456789") == std::string::npos;
}

std::vector<Share> divide_grant(const wire::Ticket& ticket, const Environment& environment) {
  const std::string device = device_of(ticket);
  const auto grant = find_grant(ticket, environment);
  std::vector<Share> shares;
  if (grant) {
    const std::vector<std::string> gpus = gpus_in(*grant);
    if (gpus.empty() && device == "cuda") {
      throw Error(
          ErrorKind::bad_input,
          fmt::format(
              R"(this job was granted no GPU: {} is '{}'. Check the pool's queue and gpus, or set its device = "cpu".)",
              grant_variable, *grant),
          {std::string(wire::no_gpu_granted)});
    }
    const int each = ticket.gpus_per_engine;
    if (each > 1 && std::ssize(gpus) < each && device == "cuda") {
      throw Error(
          ErrorKind::bad_input,
          fmt::format("an engine is to have {} GPUs, and this job was granted {}: {} is '{}'. Check the pool's queue.",
                      each, gpus.size(), grant_variable, *grant),
          {std::string(wire::no_gpu_granted)});
    }
    for (int first = 0; first + each <= std::min<std::int64_t>(ticket.gpus, std::ssize(gpus)); first += each) {
      Share& share = shares.emplace_back(
          Share{.gpus = {gpus.begin() + first, gpus.begin() + first + each}, .device = device, .gpu_count = each});
      share.visible = share.gpu_list();
    }
  }
  if (shares.empty()) {
    shares.push_back({.device = device, .gpu_count = ticket.gpus_per_engine});
    // The node's GPUs are other jobs'.
    if (ticket.gpus == 0 && device == "cpu" && !grant) shares.back().visible = "";
  }
  if (const int cpus = granted_cpus(ticket, environment); cpus > 0) {
    for (Share& share : shares) share.threads = std::max(1, cpus / static_cast<int>(shares.size()));
  }
  return shares;
}

}  // namespace promptherd::worker
