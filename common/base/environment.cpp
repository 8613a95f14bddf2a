#include "common/base/environment.hpp"

#include <array>
#include <string_view>

#include <unistd.h>

namespace promptherd {

Environment current_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

std::optional<std::string> variable(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  if (found == environment.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::optional<std::string> variable(const std::string& name) { return variable(current_environment(), name); }

Environment without_tokens(Environment environment) {
  for (const char* name : {"PROMPTHERD_TOKEN", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}) environment.erase(name);
  return environment;
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown";
}

std::filesystem::path sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace promptherd
