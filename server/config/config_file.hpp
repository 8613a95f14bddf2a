#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "common/base/files.hpp"
#include "server/config/config.hpp"

namespace promptherd {

// promptherd.toml, which may be edited while the server runs. Any thread may call.
class ConfigFile {
 public:
  // Refuses a bad file. A missing one means the defaults.
  ConfigFile(fs::path path, std::vector<PoolSchema> schemas);

  // Reads the file again, and refuses a bad one.
  std::shared_ptr<const Config> reload();

  // The last good reading.
  std::shared_ptr<const Config> current() const;

 private:
  fs::path path_;
  std::vector<PoolSchema> schemas_;
  int local_gpus_;
  mutable std::mutex mutex_;
  std::string text_;
  std::shared_ptr<const Config> config_;
};

}  // namespace promptherd
