// What promptherd.toml says. docs/configuration.md describes each key.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"

namespace promptherd {

struct Pool {
  std::string name;
  std::string scheduler;
  std::string queue;
  int gpus = 1;
  std::string device = "auto";
  int cpus = 0;                 // 0 leaves it to the scheduler,
  std::int64_t memory_mib = 0;  // as here
  Duration walltime{};          // and here.
  int max_jobs = 4;
  std::vector<std::string> setup;
  std::vector<std::string> directives;
  Duration idle_timeout = std::chrono::seconds(30);
  Duration orphan_timeout = std::chrono::minutes(10);
  Duration startup_timeout = std::chrono::minutes(10);
  std::string digest;  // Changes when the pool is edited.

  int workers_per_job() const { return gpus > 1 ? gpus : 1; }
};

struct Config {
  // Refuses a name that is no pool's.
  const Pool& pool(const std::string& name) const;

  // The pool of a campaign that names none. Refuses to guess among several cluster pools.
  std::string choose_default_pool() const;

  Duration heartbeat() const { return std::min<Duration>(lease_timeout / 4, std::chrono::seconds(5)); }

  std::string file;  // For messages.
  std::string listen;
  std::string default_pool;
  Duration lease_timeout = std::chrono::seconds(60);
  std::map<std::string, Pool> pools;  // Always has "local".
};

// Refuses unknown keys and bad values by name. `local_gpus` is how many GPUs this host has.
Config parse_config(std::string_view toml, const std::string& file, int local_gpus);

}  // namespace promptherd
