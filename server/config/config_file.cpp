#include "server/config/config_file.hpp"

#include "server/config/local_gpus.hpp"

namespace promptherd {

ConfigFile::ConfigFile(fs::path path, std::vector<PoolSchema> schemas)
    : path_(std::move(path)), schemas_(std::move(schemas)), local_gpus_(static_cast<int>(local_gpus().size())) {
  reload();
}

std::shared_ptr<const Config> ConfigFile::reload() {
  std::string text = fs::exists(path_) ? read_file(path_) : "";
  const std::scoped_lock lock(mutex_);
  if (!config_ || text != text_) {
    config_ = std::make_shared<Config>(parse_config(text, path_, local_gpus_, schemas_));
    text_ = std::move(text);
  }
  return config_;
}

std::shared_ptr<const Config> ConfigFile::current() const {
  const std::scoped_lock lock(mutex_);
  return config_;
}

}  // namespace promptherd
