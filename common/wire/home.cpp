#include "common/wire/home.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/environment.hpp"
#include "common/base/error.hpp"
#include "common/base/file_lock.hpp"
#include "common/base/json.hpp"
#include "common/base/json_text.hpp"

namespace promptherd {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ServerRecord, url, token, host, pid, on_demand, addresses, fingerprint)

namespace {

Json place_of(const fs::path& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) fail_on_file("inspect", folder);
  return {{"path", fs::canonical(folder).string()}, {"device", status.st_dev}, {"inode", status.st_ino}};
}

// Null if there is none.
Json identity_of(const Home& home) {
  const Json identity = try_parse_json(read_tail(home.identity_file(), 65536));
  return identity.is_object() ? identity : Json();
}

}  // namespace

bool Home::is_copy() const {
  const Json identity = identity_of(*this);
  const Home origin{text_or_empty(identity, "path")};
  std::error_code gone;
  if (origin.folder.empty() || fs::equivalent(origin.folder, folder, gone)) return false;
  if (identity_of(origin) == identity) return true;
  // The original may have been moved since. Within one file system, only the folder that moved keeps its inode.
  const Json here = place_of(folder);
  return identity.value("device", Json()) == here.at("device") && identity.value("inode", Json()) != here.at("inode");
}

void Home::write_identity() const {
  const Json here = place_of(folder);
  if (identity_of(*this) != here) write_file(identity_file(), dump_json(here, 2) + "\n");
}

bool ServerRecord::is_on_this_host() const { return host == host_name(); }

Home Home::locate(const std::string& chosen) {
  const auto at = [](const fs::path& folder) { return Home{tidy_path(fs::absolute(folder))}; };
  if (!chosen.empty()) return at(chosen);
  if (const auto home = variable("PROMPTHERD_HOME")) return at(*home);
  if (const auto state = variable("XDG_STATE_HOME")) return at(fs::path(*state) / "promptherd");
  if (const auto home = variable("HOME")) return at(fs::path(*home) / ".local/state/promptherd");
  refuse("there is nowhere to keep state, since $HOME is not set. Pass --home DIR.");
}

std::optional<ServerRecord> Home::read_record() const {
  try {
    if (is_copy()) return std::nullopt;
    return read_json_file(server_file()).get<ServerRecord>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void Home::write_record(const ServerRecord& record) const { write_file(server_file(), dump_json(record, 2) + "\n"); }

bool Home::is_record_fresh() const {
  constexpr std::chrono::seconds lifetime{90};  // Well above the minute for which NFS may cache a file's times.
  std::error_code error;
  const auto written = fs::last_write_time(server_file(), error);
  return !error && fs::file_time_type::clock::now() - written < lifetime;
}

bool Home::is_locked() const {
  const Descriptor file(open(lock_file().c_str(), O_RDONLY | O_CLOEXEC));
  return file && is_locked_by_another(file.get());
}

}  // namespace promptherd
