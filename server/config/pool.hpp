// A named way to get workers. docs/configuration.md and docs/schedulers.md describe each key.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"
#include "common/wire/container.hpp"

namespace promptherd {

// An empty or zero value leaves the matter to the scheduler.
struct Pool {
  std::string name;
  std::string scheduler;
  std::string queue;
  int gpus = 1;
  std::string device = "auto";
  int cpus = 0;
  std::int64_t memory_mib = 0;
  Duration walltime{};
  int max_jobs = 4;
  std::vector<std::string> setup;
  std::vector<std::string> directives;
  std::string scratch;
  std::string account;
  std::string mail;
  std::string gpu_type;
  bool getenv = false;
  Duration idle_timeout = std::chrono::seconds(30);
  Duration orphan_timeout = std::chrono::minutes(10);
  Duration startup_timeout = std::chrono::minutes(10);
  wire::Container container;

  // Slurm
  std::string qos;
  std::string constraint;
  Duration early_signal{};
  bool requeue = false;

  // Grid Engine
  std::string gpu_resource = "NVIDIA_GPUS";
  std::vector<std::string> gpu_ids;
  std::string memory_resource = "mem_free";  // h_vmem limits address space, of which CUDA maps tens of gigabytes.
  std::string parallel_environment;

  // HTCondor
  std::string requirements;
  bool shared_filesystem = true;
  std::vector<std::string> node_has;  // "engine" and "models" need not travel.

  std::string digest;  // Changes when the pool is edited.

  int workers_per_job() const { return gpus > 1 ? gpus : 1; }
  bool nodes_have(const std::string& what) const;
};

// Refuses unknown keys and bad values by name. `local_gpus` is how many GPUs this host has.
Pool parse_pool(const std::string& name, const Json& keys, int local_gpus);

}  // namespace promptherd
