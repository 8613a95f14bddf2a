#include "worker/containers/mounts.hpp"

#include <algorithm>
#include <array>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::worker {
namespace {

// An input may be a data set of millions of files.
constexpr std::size_t max_searched_entries = 20'000;

// Where more links than this lead into one folder, it is mounted in place of their targets.
constexpr std::size_t max_mounts_per_folder = 4;

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

Mount parse_mount(const std::string& text) {
  const std::vector<std::string> parts = split(text, ':');
  return {.source = tidy_path(parts.at(0)),
          .target = tidy_path(parts.at(parts.size() > 1 ? 1 : 0)),
          .read_only = parts.size() > 2 && parts[2] == "ro"};
}

bool belongs_to_image(const fs::path& path) {
  constexpr std::array folders = {"/bin",     "/sbin",      "/lib",           "/lib64",
                                  "/etc",     "/proc",      "/usr/bin",       "/usr/sbin",
                                  "/usr/lib", "/usr/lib64", "/usr/local/bin", "/usr/local/lib"};
  return std::ranges::any_of(folders,
                             [&](const char* folder) { return lies_in(path, folder) || lies_in(folder, path); });
}

void MountPlan::add(const Mount& mount) {
  std::error_code failure;
  if (!fs::exists(mount.source, failure)) {
    fail(ErrorKind::not_found, "cannot mount {} on {}: {}. Check the path, and that the nodes have it.",
         mount.source.string(), host_name(), failure ? failure.message() : "it does not exist");
  }
  if (mount.target == "/") refuse("cannot mount / over the image. Submit from another folder.");
  by_target_.emplace(mount.target, mount);
}

void MountPlan::show(const fs::path& path, bool read_only) {
  const fs::path place = tidy_path(path);
  const Mount* outer = innermost_around(place);
  std::error_code failure;
  if (outer == nullptr || outer->source != outer->target || !fs::exists(place, failure)) {
    add({place, place, read_only});
    return;
  }
  // Inside, a link on the way leads to a place that needs a mount of its own.
  fs::path step = outer->target;
  const fs::path rest = place.lexically_relative(step);
  for (auto part = rest.begin(); part != rest.end() && *part != "."; ++part) {
    step /= *part;
    if (!fs::is_symlink(step, failure)) continue;
    const fs::path beyond = tidy_path(step.parent_path() / fs::read_symlink(step) / place.lexically_relative(step));
    if (belongs_to_image(beyond) || beyond == place) return;
    // The two differ where the outer mount is itself reached through a link, and this one climbs out of it.
    if (fs::equivalent(beyond, place, failure)) {
      show(beyond, read_only);
    } else {
      add({fs::canonical(place), beyond, read_only});
    }
    return;
  }
  if (outer->read_only && !read_only) add({place, place, read_only});
}

void MountPlan::follow_links_below(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, failure), end;
       !failure && entry != end && paths.size() < max_searched_entries; entry.increment(failure)) {
    paths.push_back(entry->path());
  }
  follow_links(paths);
}

void MountPlan::follow_links(const std::vector<fs::path>& paths) {
  std::map<fs::path, std::vector<fs::path>> links_into;
  std::error_code failure;
  for (const fs::path& path : paths) {
    if (!fs::is_symlink(path, failure) || !fs::exists(path, failure)) continue;
    links_into[tidy_path(path.parent_path() / fs::read_symlink(path)).parent_path()].push_back(path);
  }
  for (const auto& [folder, links] : links_into) {
    const bool whole = links.size() > max_mounts_per_folder || folder.filename() == "blobs";
    if (whole && !belongs_to_image(folder) && fs::is_directory(folder, failure)) show(folder, true);
    for (const fs::path& link : links) show(link, true);
  }
}

std::vector<Mount> MountPlan::mounts() const {
  std::vector<Mount> mounts;
  mounts.reserve(by_target_.size());
  for (const auto& [target, mount] : by_target_) mounts.push_back(mount);
  return mounts;
}

const Mount* MountPlan::innermost_around(const fs::path& target) const {
  for (fs::path place = target; place.has_relative_path(); place = place.parent_path()) {
    if (const auto found = by_target_.find(place); found != by_target_.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace promptherd::worker
