// A named way to get workers. docs/configuration.md and docs/schedulers.md describe each key.
#pragma once

#include <algorithm>
#include <any>
#include <cstdint>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/json.hpp"
#include "common/wire/container.hpp"
#include "server/config/table.hpp"

namespace promptherd {

// An empty or zero value leaves the matter to the scheduler.
struct Pool {
  std::string name;
  std::string scheduler;
  std::string queue;
  int gpus = 1;
  int most_gpus = 64;       // That a job may have. A local pool has only its host's.
  int gpus_per_engine = 1;  // These two are for campaigns that name none.
  std::string engine;
  std::string device = "auto";
  int cpus = 0;
  std::int64_t memory_mib = 0;
  Duration walltime{};      // What a job asks for. Within a range, the plan shortens it for each job.
  Duration min_walltime{};  // The ends of the range, or zero if `walltime` is fixed. A scheduler that can fit a job
  Duration max_walltime{};  // into a gap may grant it as little as the first.
  int max_jobs = 4;
  std::vector<std::string> setup;
  std::vector<std::string> directives;
  std::string scratch;
  std::string account;
  std::string mail;
  bool getenv = false;
  Duration idle_timeout = 30s;
  Duration orphan_timeout = 10min;
  Duration startup_timeout = 10min;
  wire::Container container;

  // The scheduler's PoolSchema sets these.
  bool directives_set_time_limit = false;  // Then `walltime` may not be the job's.
  std::string grant_variable;              // Names a job's GPUs, where CUDA_VISIBLE_DEVICES does not.
  std::vector<std::string> gpu_ids;        // The names that it uses, in CUDA's order.
  bool shared_filesystem = true;
  bool sizes_jobs = false;            // Each job asks for the memory and the disk that the campaigns need.
  std::vector<std::string> node_has;  // "engine" and "models" need not be transferred.
  std::any scheduler_settings;        // The keys that only the scheduler's own code reads.

  std::string digest;  // Changes when the pool is edited.

  // As its jobs are for engines of that many GPUs: with at least so many, and none left over.
  Pool for_engines_of(std::int64_t gpus_each) const;

  int workers_per_job() const { return std::max(gpus / gpus_per_engine, 1); }
  bool has_walltime_range() const { return max_walltime > Duration(); }
  bool nodes_have(const std::string& what) const;

  template <class Settings>
  Settings settings() const {
    return scheduler_settings.has_value() ? std::any_cast<Settings>(scheduler_settings) : Settings();
  }
};

enum class DirectiveKind {
  malformed,
  reserved,  // A job is found by its name, is one process, and keeps its log in its folder.
  time_limit,
  other,
};

// What a cluster's scheduler adds to the keys that all pools have.
struct PoolSchema {
  std::string scheduler;
  std::vector<std::string> keys;
  void (*read_keys)(const Table& table, Pool& pool);  // Runs after the common keys are read. Refuses a bad value.
  DirectiveKind (*classify_directive)(const std::string& directive);
  std::string example_directive;
};

// Refuses unknown keys and bad values by name. `local_gpus` is how many GPUs this host has.
Pool parse_pool(const std::string& name, const Json& keys, int local_gpus, const std::vector<PoolSchema>& schemas);

}  // namespace promptherd
