#include "cli/doctor/home.hpp"

#include "cli/link/api.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

constexpr std::int64_t ample_home_bytes = 1'000'000'000;
constexpr std::int64_t ample_home_inodes = 100'000;
constexpr double slow_fsync_ms = 250;
constexpr std::string_view move_home = "choose another file system with --home or PROMPTHERD_HOME.";

Check judge_home(const Json& disk) {
  const std::string type = text_of(disk, "type");
  const Json* bytes = find_member(disk, "free_bytes");
  const Json* inodes = find_member(disk, "free_inodes");
  const double fsync_ms = disk.at("fsync_ms");
  const std::string facts = fmt::format(
      "{} is on {}: {}, {}, fsync takes {} ms", text_of(disk, "folder"), type.empty() ? "an unknown file system" : type,
      bytes != nullptr ? format_bytes(bytes->get<std::int64_t>()) + " free" : "free space unknown",
      inodes != nullptr ? count_of(inodes->get<std::int64_t>(), "free inode") : "free inodes unknown", fsync_ms);

  std::vector<std::string> mends;
  if (bytes != nullptr && *bytes < ample_home_bytes)
    mends.emplace_back("all results are kept there, so free some space");
  if (inodes != nullptr && *inodes < ample_home_inodes)
    mends.emplace_back("each result file takes one inode, so delete old campaigns or other files");
  if (fsync_ms > slow_fsync_ms) mends.emplace_back("every result waits for an fsync, so expect a lower throughput");
  if (mends.empty()) return {"home", Check::Status::ok, facts};
  return {"home", Check::Status::warning, facts, fmt::format("{}. Or {}", join(mends, "; "), move_home)};
}

}  // namespace

Check check_home(Connection& connection) try {
  return judge_home(post(connection, "/server/storage"));
} catch (const Error& error) {
  if (error.kind() != ErrorKind::storage) throw;
  return {"home", Check::Status::failed, error.what(),
          fmt::format("check your quota and free space, or {}", move_home)};
}

}  // namespace promptherd::cli
