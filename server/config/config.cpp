#include "server/config/config.hpp"

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/toml.hpp"
#include "server/config/table.hpp"

namespace promptherd {
namespace {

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
    refuse("there are several pools ({}). Choose one with <<@pool>>, or set default_pool under [server] in {}.",
           fmt::join(clusters, ", "), file);
  }
  return clusters.empty() ? "local" : clusters.front();
}

Config parse_config(std::string_view toml, const std::string& file, int local_gpus,
                    const std::vector<PoolSchema>& schemas) try {
  Json document = parse_toml(toml);
  expect_keys(document, "the top level", {"server", "pools"});
  Config config{.file = file};

  const Json server_keys = document.value("server", Json::object());
  const Table server(
      server_keys, "[server]",
      {"listen", "tls_listen", "advertise", "public_url", "default_pool", "lease_timeout", "scheduler_timeout"});
  server.read("tls_listen", config.tls_listen);
  server.read("public_url", config.public_url);
  server.read("advertise", config.advertise);
  server.read("scheduler_timeout", config.scheduler_timeout, 1s);
  server.read("listen", config.listen);
  server.read("lease_timeout", config.lease_timeout, 1s);

  Json pools = document.value("pools", Json::object());
  if (!expect_object(pools, "[pools]").contains("local")) pools["local"] = Json::object();
  for (const auto& pool : pools.items())
    config.pools[pool.key()] = parse_pool(pool.key(), pool.value(), local_gpus, schemas);
  server.read("default_pool", config.default_pool, pool_names(config, false));
  return config;
} catch (const Error& error) {
  refuse("{}: {}", file, error.marked());
}

}  // namespace promptherd
