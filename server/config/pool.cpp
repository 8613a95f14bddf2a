#include "server/config/pool.hpp"

#include <algorithm>
#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "server/config/container.hpp"
#include "server/config/directives.hpp"
#include "server/config/table.hpp"
#include "server/config/units.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

// For each key, the schedulers that know it; none means all.
const std::map<std::string, std::string>& pool_keys() {
  const char* const clusters = "slurm gridengine htcondor";
  static const std::map<std::string, std::string> keys = {{"scheduler", ""},
                                                          {"gpus", ""},
                                                          {"device", ""},
                                                          {"cpus", ""},
                                                          {"max_jobs", ""},
                                                          {"setup", ""},
                                                          {"scratch", ""},
                                                          {"container", ""},
                                                          {"idle_timeout", ""},
                                                          {"orphan_timeout", ""},
                                                          {"startup_timeout", ""},
                                                          {"queue", clusters},
                                                          {"memory", clusters},
                                                          {"walltime", clusters},
                                                          {"directives", clusters},
                                                          {"account", clusters},
                                                          {"mail", clusters},
                                                          {"getenv", clusters},
                                                          {"gpu_type", "slurm htcondor"},
                                                          {"qos", "slurm"},
                                                          {"constraint", "slurm"},
                                                          {"early_signal", "slurm"},
                                                          {"requeue", "slurm"},
                                                          {"gpu_resource", "gridengine"},
                                                          {"gpu_ids", "gridengine"},
                                                          {"memory_resource", "gridengine"},
                                                          {"parallel_environment", "gridengine"},
                                                          {"requirements", "htcondor"},
                                                          {"shared_filesystem", "htcondor"},
                                                          {"node_has", "htcondor"}};
  return keys;
}

void read_scheduler(Pool& pool, const Table& table) {
  if (pool.name == "local") pool.scheduler = "local";
  table.read("scheduler", pool.scheduler,
             pool.name == "local" ? std::vector{pool.name}
                                  : std::vector<std::string>{"local", "slurm", "gridengine", "htcondor"});
  if (pool.scheduler.empty()) refuse("[pools.{}] names no scheduler. Add one, as in: scheduler = \"slurm\"", pool.name);
  for (const auto& [key, schedulers] : pool_keys()) {
    if (table.has(key) && !schedulers.empty() && !contains(schedulers, pool.scheduler)) {
      refuse("{} means nothing to the {} scheduler. Remove it.", table.place(key), pool.scheduler);
    }
  }
}

// For a value that stands bare in a directive.
void read_word(const Table& table, std::string_view key, std::string& target) {
  table.read(key, target);
  if (target.find_first_of(" \t\"'#$\\") != std::string::npos) {
    refuse("{} holds a space, a quote, #, $ or a backslash, which the scheduler would misread. Remove it.",
           table.place(key));
  }
}

void read_resources(Pool& pool, const Table& table) {
  table.read("gpus", pool.gpus, 0, 64);
  table.read("device", pool.device, {"auto", "cuda", "cpu"});
  table.read("cpus", pool.cpus, 1, 4096);
  if (table.has("memory")) pool.memory_mib = expect_mebibytes(table.at("memory"), table.place("memory"));
  if (table.has("walltime") && !table.at("walltime").is_string()) {
    refuse(R"({} needs a unit, as in "2h" or "90m".)", table.place("walltime"));
  }
  table.read("walltime", pool.walltime, 1s);
  table.read("max_jobs", pool.max_jobs, 1, 10'000);
  for (const auto& [key, target] : {std::pair{"queue", &pool.queue},
                                    {"account", &pool.account},
                                    {"mail", &pool.mail},
                                    {"gpu_type", &pool.gpu_type},
                                    {"qos", &pool.qos},
                                    {"constraint", &pool.constraint},
                                    {"gpu_resource", &pool.gpu_resource},
                                    {"memory_resource", &pool.memory_resource},
                                    {"parallel_environment", &pool.parallel_environment}}) {
    read_word(table, key, *target);
  }
  table.read("gpu_ids", pool.gpu_ids);
  table.read("requirements", pool.requirements);
  table.read("requeue", pool.requeue);
  // Slurm may send it a minute early, which would take too much of a short job.
  if (pool.scheduler == "slurm" && pool.walltime >= 30min) pool.early_signal = 30s;
  table.read("early_signal", pool.early_signal, 0s);
  if (pool.walltime > 0s && pool.early_signal >= pool.walltime) {
    refuse("{} must be shorter than the walltime.", table.place("early_signal"));
  }
}

void read_surroundings(Pool& pool, const Table& table) {
  if (table.has("setup")) pool.setup = expect_strings(table.at("setup"), table.place("setup"));
  table.read("scratch", pool.scratch);
  pool.getenv = pool.scheduler == "slurm" || pool.scheduler == "local";
  table.read("getenv", pool.getenv);
  if (table.has("directives")) {
    pool.shared_filesystem =
        !contains(replace_all(lower_case(dump_json(table.at("directives"))), " ", ""), "should_transfer_files=yes");
  }
  table.read("shared_filesystem", pool.shared_filesystem);
  table.read("node_has", pool.node_has, {"engine", "models"});
  if (table.has("node_has") && pool.shared_filesystem)
    refuse("{} needs shared_filesystem = false. Add that, or remove it.", table.place("node_has"));
  if (!pool.scratch.empty() && !pool.scratch.starts_with('/'))
    refuse("{} must be an absolute path.", table.place("scratch"));
  if (table.has("container")) pool.container = parse_container(table.at("container"), pool.name, pool.scheduler);
}

// The local pool is as large as the machine: a job for each GPU, or else one on the CPU.
void fit_to_this_host(Pool& pool, const Table& table, int local_gpus) {
  if (!table.has("gpus")) pool.gpus = local_gpus > 0 && pool.device != "cpu" ? 1 : 0;
  if (pool.gpus > local_gpus) {
    refuse("{} is {}, and this host has {}. Lower it.", table.place("gpus"), pool.gpus, count_of(local_gpus, "GPU"));
  }
  const int fitting = pool.gpus > 0 ? local_gpus / pool.gpus : 1;
  if (!table.has("max_jobs") || (pool.gpus > 0 && pool.max_jobs > fitting)) pool.max_jobs = fitting;
}

}  // namespace

bool Pool::nodes_have(const std::string& what) const {
  return shared_filesystem || std::ranges::find(node_has, what) != node_has.end();
}

Pool parse_pool(const std::string& name, const Json& keys, int local_gpus) {
  std::vector<std::string> known;
  for (const auto& [key, schedulers] : pool_keys()) known.push_back(key);
  const Table table(keys, fmt::format("[pools.{}]", name), known);
  Pool pool{.name = name, .digest = sha256(dump_json(keys))};
  read_scheduler(pool, table);
  read_resources(pool, table);
  read_surroundings(pool, table);
  table.read("idle_timeout", pool.idle_timeout, 0s);
  table.read("orphan_timeout", pool.orphan_timeout, 1s);
  table.read("startup_timeout", pool.startup_timeout, 1s);
  table.read("directives", pool.directives);
  check_directives(pool.scheduler, pool.directives, table.place("directives"));
  if (const auto flavour = flavour_walltime(pool.directives); flavour && pool.walltime == 0s) pool.walltime = *flavour;
  if (pool.scheduler == "local") fit_to_this_host(pool, table, local_gpus);
  return pool;
}

}  // namespace promptherd
