#include "server/config/local_gpus.hpp"

#include <filesystem>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace promptherd {

std::vector<std::string> local_gpus() {
  const Environment environment = current_environment();
  if (const auto granted = environment.find("CUDA_VISIBLE_DEVICES"); granted != environment.end()) {
    return granted->second == "-1" ? std::vector<std::string>() : split(granted->second, ',');
  }
  // CUDA numbers the devices that it can open from 0, whatever their files are called.
  std::vector<std::string> gpus;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", no_folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && parse_integer(name.substr(6))) gpus.push_back(std::to_string(gpus.size()));
  }
  return gpus;
}

}  // namespace promptherd
