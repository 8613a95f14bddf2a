#include "worker/gpu/claim.hpp"

#include <algorithm>
#include <cerrno>
#include <optional>
#include <ranges>
#include <system_error>
#include <thread>

#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/job_faults.hpp"
#include "worker/gpu/grant.hpp"
#include "worker/gpu/lookup.hpp"

namespace promptherd::worker {
namespace {

// More than the driver and a display take.
constexpr nvml::Count idle_memory_bytes = nvml::Count{1} << 30U;

// The job that had a GPU before may still be giving it back.
constexpr int searches = 4;
constexpr Duration pause_between_searches = 1s;

// The memory counts too, since NVML hides the processes of other containers.
bool is_idle(const nvml::Library& nvml, nvml::Handle device) {
  unsigned count = 0;
  if (nvml.processes.status(device, &count, nullptr) == nvml::insufficient_size) return false;
  const auto memory = nvml::memory_of(nvml, device);
  return memory && memory->used < idle_memory_bytes;
}

// Empty if another worker holds it. The lock is the name of an abstract socket, on which nobody listens. Unlike a file,
// it has no owner, goes with its process, and is the same for jobs that each have a /tmp of their own.
Descriptor lock_gpu(const std::string& uuid) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("promptherd-" + uuid).copy(&address.sun_path[1], sizeof address.sun_path - 1);
  Descriptor lock(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (lock && bind(lock.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return lock;
  if (errno == EADDRINUSE) return {};
  fail(ErrorKind::unavailable, "cannot lock {}: {}.", uuid, std::generic_category().message(errno));
}

}  // namespace

GpuClaim::GpuClaim(const wire::Ticket& ticket, Environment job) : environment_(std::move(job)) {
  if (!lacks_grant(ticket, environment_)) return;
  std::optional<nvml::Library> nvml;
  try {
    nvml.emplace();
  } catch (const Error&) {
    return;  // The engine says so if CUDA does not work either.
  }
  const std::vector<nvml::Handle> devices = usable_devices(*nvml);
  if (devices.size() < 2) return;

  // A job that sees no more than it asked for is confined to them, or has the whole node.
  const bool has_all = std::ssize(devices) <= ticket.gpus;
  const auto is_enough = [&] { return std::ssize(gpus_) >= std::min<std::int64_t>(ticket.gpus, std::ssize(devices)); };
  for (int search = 0; search < searches && !is_enough(); ++search) {
    if (search > 0) std::this_thread::sleep_for(pause_between_searches);
    // From the last, since a program that is told nothing takes the first.
    for (nvml::Handle device : devices | std::views::reverse) {
      const std::string uuid = nvml::text_from(nvml->uuid, device);
      if (is_enough() || uuid.empty() || !(has_all || is_idle(*nvml, device))) continue;
      Descriptor lock = lock_gpu(uuid);
      if (!lock) continue;
      locks_.push_back(std::move(lock));
      gpus_.push_back(uuid);
    }
  }
  if (std::ssize(gpus_) < ticket.gpus_per_engine) {
    throw Error(ErrorKind::unavailable,
                fmt::format("the scheduler did not say which GPUs are this job's. It needs {}, and finds {} free among "
                            "the {} of {}. Ask the site what uses the others, or export {} in the pool's setup.",
                            ticket.gpus_per_engine, gpus_.size(), devices.size(), host_name(), grant_variable),
                {std::string(wire::no_gpu_granted)});
  }
  environment_[grant_variable] = join(gpus_, ",");
}

}  // namespace promptherd::worker
