#include "server/store/afs_acl.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <pwd.h>
#include <unistd.h>

#include "common/base/denial.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/folders.hpp"
#include "common/system/process.hpp"
#include "common/system/programs.hpp"

namespace promptherd {
namespace {

using AfsRights = std::map<std::string, std::string>;  // By user or group.

std::string account_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 16384> room{};
  getpwuid_r(geteuid(), &entry, room.data(), room.size(), &found);
  return found != nullptr ? found->pw_name : variable("USER").value_or("USER");
}

// A user may have another name in AFS than on this host. Only groups have a colon in theirs.
std::string owner_among(const AfsRights& granted, const std::string& account) {
  std::vector<std::string> in_charge;
  for (const auto& [name, rights] : granted) {
    if (!contains(name, ":") && contains(rights, "a")) in_charge.push_back(name);
  }
  return granted.contains(account) || in_charge.size() != 1 ? account : in_charge.front();
}

// Empty unless the folder is on AFS. Some AFS clients do not show in statfs, and some programs called fs are not AFS's.
std::optional<AfsAccess> access_to(const fs::path& folder) {
  CommandResult result{.error = "there is no fs in PATH"};
  if (find_on_path("fs", current_environment())) result = run_command({{"fs", "listacl", folder}}, 20s);
  auto access = result.success() ? read_afs_acl(result.output, account_name()) : std::nullopt;
  if (access || !is_on_afs(folder)) return access;
  expect_no_outage(folder);
  const std::string_view said = trim(result.error);
  refuse(
      "{} is on AFS, where only its access list keeps others from your tokens, and `fs listacl` does not show that "
      "({}). Mend that, or pass another --home.",
      folder.string(), said.empty() ? "it gave no list" : shorten(last_lines(said, 1), 300));
}

void refuse_if_open(const fs::path& home, const fs::path& folder, const AfsAccess& access) {
  if (access.others.empty()) return;
  fail(ErrorKind::forbidden,
       "{} is on AFS, which ignores modes, and its access list lets others in ({}). They could take your token and run "
       "commands as you. Pass another --home, or close this one:\n"
       "  find {} -type d -exec fs setacl -clear -acl {} all -dir {{}} +\n"
       "If a server has run there before, then also run `promptherd token --rotate`.",
       folder.string(), join(access.others, ", "), shell_quote((home / "").string()), shell_quote(access.owner));
}

}  // namespace

std::optional<AfsAccess> read_afs_acl(std::string_view listing, const std::string& account) {
  if (!contains(listing, "Access list ")) return std::nullopt;
  AfsRights granted;
  AfsRights denied;
  AfsRights* section = nullptr;
  for (const std::string& line : split(listing, '\n')) {
    if (line.starts_with("Normal rights")) section = &granted;
    if (line.starts_with("Negative rights")) section = &denied;
    const std::vector<std::string> words = split(trim(line), ' ');
    if (section != nullptr && line.starts_with(' ') && words.size() == 2) (*section)[words[0]] = words[1];
  }
  AfsAccess access{.owner = owner_among(granted, account), .others = {}};
  for (auto [name, rights] : granted) {
    const std::string& taken = denied[name];
    std::erase_if(rights, [&](char right) { return is_listed(right, taken); });
    // Read, insert, delete, write and administer. Whoever can put a file there can have a pool run commands.
    if (name != access.owner && name != "system:administrators" && rights.find_first_of("ridwa") != std::string::npos)
      access.others.push_back(fmt::format("{} {}", name, rights));
  }
  return access;
}

void expect_closed_on_afs(const fs::path& home) {
  const auto access = access_to(home);
  if (!access) return;
  refuse_if_open(home, home, *access);
  // Closing a folder leaves those in it as they were.
  for (const fs::path& path : entries_of(home)) {
    if (std::error_code gone; !fs::is_directory(path, gone)) continue;
    if (const auto inner = access_to(path)) refuse_if_open(home, path, *inner);
  }
}

}  // namespace promptherd
