#include "common/system/programs.hpp"

#include <unistd.h>

#include "common/base/text.hpp"

namespace promptherd {

std::optional<fs::path> find_on_path(const std::string& name, const Environment& environment) {
  for (const std::string& folder : split(variable(environment, "PATH").value_or("/usr/bin:/bin"), ':')) {
    fs::path path = fs::absolute(fs::path(folder) / name);
    if (access(path.c_str(), X_OK) == 0 && !fs::is_directory(path)) return path;
  }
  return std::nullopt;
}

// Lines read "libm.so.6 => /lib/libm.so.6 (0x7f…)", and the loader's mostly has no arrow.
std::vector<SharedLibrary> parse_ldd(std::string_view listing) {
  constexpr std::string_view arrow = " => ";
  std::vector<SharedLibrary> libraries;
  for (const std::string& line : split(listing, '\n')) {
    const std::string_view entry = trim(std::string_view(line).substr(0, line.rfind(" (0x")));
    const std::size_t at = entry.find(arrow);
    const std::string_view file = at == std::string_view::npos ? entry : entry.substr(at + arrow.size());
    if (file.starts_with('/') && contains(line, " (0x")) libraries.push_back({std::string(entry.substr(0, at)), file});
  }
  return libraries;
}

}  // namespace promptherd
