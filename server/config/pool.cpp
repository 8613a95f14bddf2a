#include "server/config/pool.hpp"

#include <algorithm>
#include <set>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/units.hpp"
#include "common/wire/campaign_fields.hpp"
#include "server/config/container.hpp"

namespace promptherd {
namespace {

// The keys of a pool of that cluster scheduler, or of a local pool for null.
std::set<std::string> pool_keys(const PoolSchema* schema) {
  std::set<std::string> keys = {"scheduler",       "gpus",    "device",         "cpus",         "max_jobs",
                                "setup",           "scratch", "container",      "idle_timeout", "orphan_timeout",
                                "startup_timeout", "engine",  "gpus_per_engine"};
  if (schema == nullptr) return keys;
  keys.insert({"queue", "memory", "walltime", "directives", "account", "mail", "getenv"});
  keys.insert(schema->keys.begin(), schema->keys.end());
  return keys;
}

// Returns null for a local pool.
const PoolSchema* read_scheduler(Pool& pool, const Table& table, const std::vector<PoolSchema>& schemas) {
  std::vector<std::string> names = {"local"};
  if (pool.name == "local") {
    pool.scheduler = "local";
  } else {
    std::ranges::transform(schemas, std::back_inserter(names), &PoolSchema::scheduler);
  }
  table.read("scheduler", pool.scheduler, names);
  if (pool.scheduler.empty()) refuse("[pools.{}] names no scheduler. Add one, as in: scheduler = \"slurm\"", pool.name);
  const auto schema = std::ranges::find(schemas, pool.scheduler, &PoolSchema::scheduler);
  return schema == schemas.end() ? nullptr : &*schema;
}

void read_walltime(Pool& pool, const Json& given, const std::string& place) {
  const auto time_in = [&](const Json& value) {
    if (!value.is_string()) refuse(R"({} needs a unit, as in "2h" or "90m".)", place);
    return expect_duration(value, place, 1s);
  };
  if (!given.is_array()) {
    pool.walltime = time_in(given);
    return;
  }
  if (given.size() != 2 || time_in(given[0]) > time_in(given[1]))
    refuse(R"({} must be one time, or the shortest and then the longest, as in ["20m", "4h"].)", place);
  pool.walltime = time_in(given[1]);
  if (time_in(given[0]) == pool.walltime) return;
  pool.min_walltime = time_in(given[0]);
  pool.max_walltime = pool.walltime;
}

void read_resources(Pool& pool, const Table& table) {
  table.read("gpus", pool.gpus, 0, 64);
  table.read("gpus_per_engine", pool.gpus_per_engine, 1, 64);
  table.read("engine", pool.engine, engine_names());
  table.read("device", pool.device, {"auto", "cuda", "cpu"});
  table.read("cpus", pool.cpus, 1, 4096);
  if (table.has("memory")) pool.memory_mib = expect_mebibytes(table.at("memory"), table.place("memory"));
  if (table.has("walltime")) read_walltime(pool, table.at("walltime"), table.place("walltime"));
  table.read("max_jobs", pool.max_jobs, 1, 10'000);
  table.read_word("queue", pool.queue);
  table.read_word("account", pool.account);
  table.read_word("mail", pool.mail);
}

void read_job_environment(Pool& pool, const Table& table) {
  if (table.has("setup")) pool.setup = expect_strings(table.at("setup"), table.place("setup"));
  table.read("scratch", pool.scratch);
  pool.getenv = pool.scheduler == "local";
  table.read("getenv", pool.getenv);
  if (!pool.scratch.empty() && !pool.scratch.starts_with('/'))
    refuse("{} must be an absolute path.", table.place("scratch"));
  if (table.has("container")) pool.container = parse_container(table.at("container"), pool.name, pool.scheduler);
}

void read_directives(Pool& pool, const Table& table, const PoolSchema& schema) {
  table.read("directives", pool.directives);
  for (const std::string& directive : pool.directives) {
    const DirectiveKind kind = schema.classify_directive(directive);
    const std::string fault = fmt::format("{} holds '{}'", table.place("directives"), directive);
    if (kind == DirectiveKind::malformed)
      refuse("{}. Write each as an option, such as '{}'.", fault, schema.example_directive);
    if (kind == DirectiveKind::reserved) refuse("{}, which promptherd must decide itself. Remove it.", fault);
    if (kind == DirectiveKind::time_limit && pool.has_walltime_range())
      refuse("{}, which would override the range in walltime. Remove one of the two.", fault);
    if (kind == DirectiveKind::time_limit) pool.directives_set_time_limit = true;
  }
}

// The local pool is as large as the machine: a job for each GPU, or else one on the CPU.
void fit_to_this_host(Pool& pool, const Table& table, int local_gpus) {
  if (!table.has("gpus")) pool.gpus = local_gpus > 0 && pool.device != "cpu" ? 1 : 0;
  if (pool.gpus > local_gpus) {
    refuse("{} is {}, and this host has {}. Lower it.", table.place("gpus"), pool.gpus, count_of(local_gpus, "GPU"));
  }
  pool.most_gpus = local_gpus;
  const int fitting = pool.gpus > 0 ? local_gpus / pool.gpus : 1;
  if (!table.has("max_jobs") || (pool.gpus > 0 && pool.max_jobs > fitting)) pool.max_jobs = fitting;
}

}  // namespace

Pool Pool::for_engines_of(std::int64_t gpus_each) const {
  Pool pool = *this;
  pool.gpus_per_engine = static_cast<int>(gpus_each);
  if (gpus_each == 1) return pool;
  pool.gpus = pool.workers_per_job() * pool.gpus_per_engine;
  if (scheduler == "local") pool.max_jobs = std::min(max_jobs, most_gpus / pool.gpus);
  return pool;
}

bool Pool::nodes_have(const std::string& what) const { return shared_filesystem || is_listed(what, node_has); }

Pool parse_pool(const std::string& name, const Json& keys, int local_gpus, const std::vector<PoolSchema>& schemas) {
  std::set<std::string> known = pool_keys(nullptr);
  for (const PoolSchema& each : schemas) known.merge(pool_keys(&each));
  const Table table(keys, fmt::format("[pools.{}]", name), {known.begin(), known.end()});
  Pool pool{.name = name, .digest = sha256(dump_json(keys))};
  const PoolSchema* schema = read_scheduler(pool, table, schemas);
  for (const std::string& key : known) {
    if (table.has(key) && !pool_keys(schema).contains(key))
      refuse("{} means nothing to the {} scheduler. Remove it.", table.place(key), pool.scheduler);
  }
  read_resources(pool, table);
  read_job_environment(pool, table);
  table.read("idle_timeout", pool.idle_timeout, 0s);
  table.read("orphan_timeout", pool.orphan_timeout, 1s);
  table.read("startup_timeout", pool.startup_timeout, 1s);
  if (schema == nullptr) {
    fit_to_this_host(pool, table, local_gpus);
  } else {
    read_directives(pool, table, *schema);
    schema->read_keys(table, pool);
  }
  return pool;
}

}  // namespace promptherd
