// The folder that holds a server's state, as far as its clients need to know it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"

namespace promptherd {

// What a running server leaves in server.json.
struct ServerRecord {
  std::string url;
  std::string token;
  std::string host;
  int pid = 0;
  bool on_demand = false;  // A command started it, and it ends when there is no work.
  // The TLS listener, by which other hosts reach it. Empty while that is closed.
  std::vector<std::string> addresses{};
  std::string fingerprint{};

  bool is_on_this_host() const;
  bool operator==(const ServerRecord&) const = default;
};

struct Home {
  // `chosen`, else $PROMPTHERD_HOME, else the XDG state folder.
  static Home locate(const std::string& chosen);

  fs::path config_file() const { return folder / "promptherd.toml"; }
  fs::path database_file() const { return folder / "promptherd.db"; }
  fs::path server_file() const { return folder / "server.json"; }
  fs::path server_log() const { return folder / "server.log"; }
  fs::path lock_file() const { return folder / "server.lock"; }
  // Exists from the moment a person stops the server until the next one starts.
  fs::path stopped_file() const { return folder / "server.stopped"; }
  // Exists while a batch job is to bring the server, so that no command starts one. Its text names that job.
  fs::path expected_file() const { return folder / "server.expected"; }
  fs::path certificate_file() const { return folder / "tls.pem"; }
  fs::path identity_file() const { return folder / "home.json"; }
  fs::path jobs_folder() const { return folder / "jobs"; }
  fs::path results_folder() const { return folder / "results"; }
  fs::path batch_files_folder() const { return folder / "batch_files"; }
  fs::path uploads_folder() const { return folder / "uploads"; }

  // Whether the folder was copied from a home, and no server has made it a home of its own yet. The record, the jobs
  // and the tokens in it are then the original's. A home that was moved is no copy.
  bool is_copy() const;

  // Notes that the home lies here, which is how a copy is told from it later.
  void write_identity() const;

  // Empty if there is none that can be read. A server that was killed leaves its record behind.
  std::optional<ServerRecord> read_record() const;
  void write_record(const ServerRecord& record) const;

  // Locks may not reach other hosts, so a server there shows that it lives by renewing its record.
  bool is_record_fresh() const;

  // Whether a live process holds lock_file().
  bool is_locked() const;

  fs::path folder;  // Absolute.
};

}  // namespace promptherd
