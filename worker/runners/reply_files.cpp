#include "worker/runners/reply_files.hpp"

#include <algorithm>
#include <set>

#include "common/base/error.hpp"

namespace promptherd::worker {
namespace {

[[noreturn]] void refuse_file(const std::string& name, std::string_view problem) {
  refuse("the engine named the file {}, which {}", describe_json(name), problem);
}

fs::path locate(const fs::path& folder, const std::string& name) {
  if (std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == 0x7F || c == '\\'; })) {
    refuse_file(name, "has a control character or a backslash. Give it a plain name.");
  }
  fs::path path = (folder / name).lexically_normal();
  const fs::path inner = path.lexically_relative(folder);
  if (inner.empty() || *inner.begin() == "..") refuse_file(name, "is outside its 'dir'. Write result files there.");
  if (path.filename().native().size() > max_file_name_bytes) {
    refuse_file(name, fmt::format("has a name of more than {} bytes. Shorten it.", max_file_name_bytes));
  }

  std::error_code failure;
  const fs::file_status status = fs::symlink_status(path, failure);
  if (!fs::exists(status)) refuse_file(name, "is not in its 'dir'. Write and close the file before the reply.");
  if (!fs::is_regular_file(status) && !fs::is_symlink(status)) refuse_file(name, "is not a plain file.");
  if (fs::canonical(path, failure) != path) refuse_file(name, "is reached through a link. Copy it into 'dir'.");
  return path;
}

}  // namespace

void attach_files(AttemptOutput& output, const std::vector<std::string>& names) {
  if (names.size() > max_reply_files) {
    refuse("the engine named {} files, and a reply may have {}. Pack them into one.", names.size(), max_reply_files);
  }
  std::set<std::string> taken;
  for (const std::string& name : names) {
    const fs::path path = locate(output.folder, name);
    if (!taken.insert(path.filename()).second) refuse_file(name, "has the same name as another. Rename one.");
    std::error_code failure;
    const auto size = static_cast<std::int64_t>(fs::file_size(path, failure));
    if (failure) refuse_file(name, fmt::format("cannot be read: {}.", failure.message()));
    output.report.result.files.push_back({.name = path.filename(), .size = size});
    output.paths.push_back(path);
  }
}

}  // namespace promptherd::worker
