#include "server/config/config.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "server/config/toml.hpp"
#include "server/config/units.hpp"

namespace promptherd {
namespace {

// Reads the keys of one table, leaving a target as it is where its key is absent.
class Table {
 public:
  Table(const Json& table, std::string name, const std::vector<std::string>& keys)
      : table_(table), name_(std::move(name)) {
    expect_keys(table, name_, keys);
  }

  bool has(std::string_view key) const { return find_member(table_, key) != nullptr; }

  void read(std::string_view key, std::string& target, const std::vector<std::string>& choices = {}) const {
    if (!has(key)) return;
    target = one_line(key, expect_string(table_.at(key), place(key)));
    if (!choices.empty() && std::ranges::find(choices, target) == choices.end()) {
      refuse("{} cannot be '{}'. {}", place(key), target, suggest(target, choices));
    }
  }

  void read(std::string_view key, int& target, int lowest, int highest) const {
    if (has(key)) target = static_cast<int>(expect_integer(table_.at(key), place(key), lowest, highest));
  }

  void read(std::string_view key, Duration& target, Duration shortest) const {
    if (has(key)) target = expect_duration(table_.at(key), place(key), shortest);
  }

  void read(std::string_view key, std::vector<std::string>& target) const {
    if (has(key)) target = expect_strings(table_.at(key), place(key));
  }

  const std::string& one_line(std::string_view key, const std::string& text) const {
    if (std::ranges::any_of(text, [](char c) { return c == '\n' || c == '\r' || c == '\0'; })) {
      refuse("{} holds a line break. Keep each value on one line.", place(key));
    }
    return text;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  std::string place(std::string_view key) const { return fmt::format("'{}' in {}", key, name_); }

 private:
  const Json& table_;
  std::string name_;
};

// The local pool is as large as the machine: a job for each GPU, or else one on the CPU.
void fit_to_this_host(Pool& pool, const Table& table, int local_gpus) {
  for (const char* key : {"queue", "memory", "walltime", "directives"}) {
    if (table.has(key)) refuse("{} means nothing to the local scheduler. Remove it.", table.place(key));
  }
  if (!table.has("gpus")) pool.gpus = local_gpus > 0 && pool.device != "cpu" ? 1 : 0;
  if (pool.gpus > local_gpus) {
    refuse("{} is {}, and this host has {}. Lower it.", table.place("gpus"), pool.gpus, count_of(local_gpus, "GPU"));
  }
  const int fitting = pool.gpus > 0 ? local_gpus / pool.gpus : 1;
  if (!table.has("max_jobs") || (pool.gpus > 0 && pool.max_jobs > fitting)) pool.max_jobs = fitting;
}

void check_directives(const Pool& pool, const Table& table) {
  for (const std::string& directive : pool.directives) {
    if (!table.one_line("directives", directive).starts_with('-')) {
      refuse("{} holds '{}'. Write each as an option, such as \"--account=lab\".", table.place("directives"),
             directive);
    }
    // A job is found by its name, is one process, and keeps its log in its folder.
    for (const char* ours : {"-J", "--job-name", "-o", "--output", "-e", "--error", "-D", "--chdir", "-a", "--array"}) {
      if (directive.starts_with(ours)) {
        refuse("{} holds '{}', which promptherd must decide itself. Remove it.", table.place("directives"), directive);
      }
    }
  }
}

Pool parse_pool(const std::string& name, const Json& keys, int local_gpus) {
  const Table table(keys, fmt::format("[pools.{}]", name),
                    {"scheduler", "queue", "gpus", "device", "cpus", "memory", "walltime", "max_jobs", "setup",
                     "directives", "idle_timeout", "orphan_timeout", "startup_timeout"});
  using namespace std::chrono_literals;
  Pool pool{.name = name, .scheduler = name == "local" ? "local" : "", .digest = sha256(dump_json(keys))};
  table.read("scheduler", pool.scheduler,
             name == "local" ? std::vector{name} : std::vector<std::string>{"local", "slurm"});
  if (pool.scheduler.empty()) refuse("[pools.{}] names no scheduler. Add: scheduler = \"slurm\"", name);
  table.read("queue", pool.queue);
  table.read("gpus", pool.gpus, 0, 64);
  table.read("device", pool.device, {"auto", "cuda", "cpu"});
  table.read("cpus", pool.cpus, 1, 4096);
  if (table.has("memory")) pool.memory_mib = expect_mebibytes(keys.at("memory"), table.place("memory"));
  if (table.has("walltime") && !keys.at("walltime").is_string()) {
    refuse("{} needs a unit, as in \"2h\" or \"90m\".", table.place("walltime"));
  }
  table.read("walltime", pool.walltime, 1s);
  table.read("max_jobs", pool.max_jobs, 1, 10'000);
  table.read("setup", pool.setup);
  table.read("directives", pool.directives);
  table.read("idle_timeout", pool.idle_timeout, 0s);
  table.read("orphan_timeout", pool.orphan_timeout, 1s);
  table.read("startup_timeout", pool.startup_timeout, 1s);
  if (pool.scheduler == "local") fit_to_this_host(pool, table, local_gpus);
  check_directives(pool, table);
  return pool;
}

std::vector<std::string> pool_names(const Config& config, bool clusters_only) {
  std::vector<std::string> names;
  for (const auto& [name, pool] : config.pools) {
    if (!clusters_only || pool.scheduler != "local") names.push_back(name);
  }
  return names;
}

}  // namespace

const Pool& Config::pool(const std::string& name) const {
  const auto found = pools.find(name);
  if (found != pools.end()) return found->second;
  refuse("there is no pool '{}'. {} Pools are defined in {}.", shorten(name, 60),
         suggest(name, pool_names(*this, false)), file);
}

std::string Config::choose_default_pool() const {
  if (!default_pool.empty()) return default_pool;
  const std::vector<std::string> clusters = pool_names(*this, true);
  if (clusters.size() > 1) {
    refuse("there are several pools ({}). Choose one with --pool, or set default_pool under [server] in {}.",
           fmt::join(clusters, ", "), file);
  }
  return clusters.empty() ? "local" : clusters.front();
}

Config parse_config(std::string_view toml, const std::string& file, int local_gpus) try {
  Json document = parse_toml(toml);
  expect_keys(document, "the top level", {"server", "pools"});
  Config config{.file = file};

  const Json server_keys = document.value("server", Json::object());
  const Table server(server_keys, "[server]", {"listen", "default_pool", "lease_timeout"});
  server.read("listen", config.listen);
  server.read("lease_timeout", config.lease_timeout, std::chrono::seconds(1));

  Json pools = document.value("pools", Json::object());
  if (!expect_object(pools, "[pools]").contains("local")) pools["local"] = Json::object();
  for (const auto& pool : pools.items()) config.pools[pool.key()] = parse_pool(pool.key(), pool.value(), local_gpus);
  server.read("default_pool", config.default_pool, pool_names(config, false));
  return config;
} catch (const Error& error) {
  refuse("{}: {}", file, error.what());
}

}  // namespace promptherd
