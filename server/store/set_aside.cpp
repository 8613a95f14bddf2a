#include "server/store/set_aside.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <unistd.h>

#include "common/system/folders.hpp"

namespace promptherd {

fs::path place_aside(const fs::path& folder, const fs::path& path) {
  return tidy_path(folder / "set-aside" / path.lexically_relative(folder));
}

fs::path set_aside(const fs::path& folder, const fs::path& path) {
  fs::path place = place_aside(folder, path);
  if (fs::is_directory(path) && fs::is_directory(place)) {
    for (const fs::path& entry : entries_of(path)) set_aside(folder, entry);
    rmdir(path.c_str());
    return place;
  }
  make_folders(place.parent_path());
  place = free_path(place);
  if (rename(path.c_str(), place.c_str()) != 0 && errno != ENOENT) fail_on_file("set aside", path);
  return place;
}

fs::path free_path(const fs::path& path) {
  fs::path free = path;
  for (int number = 2; fs::exists(free); ++number) free = fmt::format("{}.{}", path.string(), number);
  return free;
}

std::vector<std::string> list_set_aside(const Home& home) {
  std::vector<std::string> paths;
  for (const fs::path& folder : {home.results_folder(), home.batch_files_folder()}) {
    for (const fs::path& path : entries_of(place_aside(folder, folder))) paths.push_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace promptherd
