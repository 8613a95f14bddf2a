// What a container sees of the node's files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace promptherd::worker {

struct Mount {
  fs::path source;
  fs::path target;
  bool read_only = false;

  bool operator==(const Mount&) const = default;
};

// SOURCE, SOURCE:TARGET, or SOURCE:TARGET with ":ro" or ":rw". The server has checked the form.
Mount parse_mount(const std::string& text);

// Whether every image has its own files there, as in /usr/lib, which a mount of the node's would hide.
bool belongs_to_image(const fs::path& path);

// Collects mounts, and leaves out those that others make needless. It reads the node's file system.
class MountPlan {
 public:
  // Exactly this mount, unless an earlier one has its target. Throws an Error if the source is missing.
  void add(const Mount& mount);

  // Makes the path mean inside what it means on the node. Throws an Error if it is missing.
  void show(const fs::path& path, bool read_only);

  // Shows, read-only, what the links in and below a shown folder point to.
  void follow_links_below(const fs::path& folder);

  // The same for these paths, as far as they are links.
  void follow_links(const std::vector<fs::path>& paths);

  // Each comes after those that it lies in.
  std::vector<Mount> mounts() const;

 private:
  const Mount* innermost_around(const fs::path& target) const;

  std::map<fs::path, Mount> by_target_;
};

}  // namespace promptherd::worker
