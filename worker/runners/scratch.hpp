#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace promptherd::worker {

// With less room than this, a failure is the disk's fault. An attempt that needs more than there is beyond that
// is at fault itself, or it would be tried for ever.
inline constexpr std::int64_t least_scratch_bytes = 16'000'000;

// What the file system says, which shows no quota.
std::int64_t free_bytes(const fs::path& folder);

// An agent's own folder, in which each attempt gets one. It knows when the disk is to blame.
class Scratch {
 public:
  // `folder` has no link in its path.
  explicit Scratch(fs::path folder);

  // Makes the folder for the next attempt, unless that is there already. If it returns false, fault() says why.
  bool prepare();

  // The id of that attempt, which is its folder's name.
  std::string take_id() { return std::exchange(next_id_, {}); }
  bool gave_out(const std::string& id) const { return id.starts_with(id_prefix_); }

  // For the folder of an attempt that left no result file. Making and removing one takes longer than a quick engine
  // does for its prompt, so it serves again under a new name, if nothing was ever put in it.
  void discard(fs::path attempt);

  // Whether a file that was just written may have been cut short.
  bool is_brim_full() const;

  // What the file system says, which is quick to ask but shows no quota.
  bool has_free_space() const;

  // Syncs a trial file, which takes milliseconds. If it returns false, so does prepare() until there is room again.
  bool check_room();

  const std::string& fault() const { return fault_; }
  const fs::path& folder() const { return folder_; }

 private:
  bool reuse(const std::string& path);
  bool make(const std::string& path);
  bool note(int error_number);

  fs::path folder_;
  std::string id_prefix_;
  std::int64_t attempts_ = 0;
  std::string next_id_;  // Its folder exists, unless it is empty.
  std::string fault_;
  std::vector<fs::path> used_;
  std::time_t mark_ = 0;  // The time that new folders are given, which is past. Any change in one replaces it.
};

}  // namespace promptherd::worker
