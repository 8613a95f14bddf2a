#include "common/system/folders.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/system/hash.hpp"

namespace promptherd {

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code no_folder;
  return {fs::directory_iterator(folder, no_folder), fs::directory_iterator()};
}

bool is_older_than(const fs::path& path, Duration age) {
  std::error_code gone;
  const auto written = fs::last_write_time(path, gone);
  return !gone && fs::file_time_type::clock::now() - written > age;
}

// NFS and Lustre lack O_TMPFILE.
File unnamed_file(const fs::path& folder) {
  File file(folder / (".promptherd-" + random_hex(8)), O_RDWR | O_CREAT | O_EXCL);
  remove_quietly(file.path());
  return file;
}

void link_or_copy(const fs::path& file, const fs::path& name) {
  if (link(file.c_str(), name.c_str()) == 0 || errno == ENOENT || errno == EEXIST) return;
  File source(file, O_RDONLY);
  PendingFile copy(name.parent_path(), static_cast<mode_t>(fs::status(file).permissions()));
  for (std::string piece; !(piece = source.read()).empty();) copy.write(piece);
  copy.commit(name);
}

}  // namespace promptherd
