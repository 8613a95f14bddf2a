// What promptherd.toml says. docs/configuration.md describes each key.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "server/config/pool.hpp"

namespace promptherd {

struct Config {
  // Refuses a name that is no pool's.
  const Pool& pool(const std::string& name) const;

  // The pool of a campaign that names none. Refuses to guess among several cluster pools.
  std::string choose_default_pool() const;

  Duration heartbeat() const { return std::min<Duration>(lease_timeout / 4, 5s); }

  std::string file;  // For messages.
  std::string listen;
  std::string tls_listen;
  std::vector<std::string> advertise;
  std::string public_url;
  std::string default_pool;
  Duration scheduler_timeout = 20s;
  Duration lease_timeout = 60s;
  std::map<std::string, Pool> pools;  // Always has "local".
};

// Refuses unknown keys and bad values by name. `local_gpus` is how many GPUs this host has.
Config parse_config(std::string_view toml, const std::string& file, int local_gpus,
                    const std::vector<PoolSchema>& schemas);

}  // namespace promptherd
