#include "cli/link/home_server.hpp"

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

// A server may have a large database to recover or migrate before it listens.
constexpr Duration longest_start = 2min;

// The server runs in /, so that it keeps no folder busy.
Environment with_absolute_paths(Environment environment) {
  for (const char* name : {"HF_HOME", "HF_HUB_CACHE", "HF_TOKEN_PATH", "TMPDIR"}) {
    const auto path = variable(environment, name);
    if (path && !path->starts_with('~')) environment[name] = fs::absolute(*path);
  }
  return environment;
}

}  // namespace

std::optional<ServerRecord> HomeServer::live_record() const {
  const bool locked = home_.is_locked();
  auto record = home_.read_record();
  if (record && !record->is_on_this_host()) {
    if (!home_.is_record_fresh()) return std::nullopt;
    if (!record->addresses.empty()) return record;
    fail(ErrorKind::conflict,
         "the server of {} runs on {}, and does not listen for {}. Run the command there, or start it with --tls. "
         "If that server has died, try again in two minutes.",
         home_.folder.string(), record->host, host_name());
  }
  return locked ? record : std::nullopt;
}

std::optional<ServerRecord> HomeServer::find() {
  const auto start = Stopwatch::now();
  for (int round = 1; elapsed_since(start) < longest_start; ++round) {
    if (auto record = live_record()) return record;
    if (!home_.is_locked()) return std::nullopt;
    interrupts_.sleep(backoff(round, 2ms, 50ms));
  }
  fail_to_wait();
}

ServerRecord HomeServer::start() {
  const auto start = Stopwatch::now();
  std::int64_t log_offset = spawn();
  for (int round = 1; elapsed_since(start) < longest_start; ++round) {
    interrupts_.sleep(backoff(round, 2ms, 20ms));
    const auto status = child_ ? child_->wait(0ms) : std::nullopt;
    if (const auto record = live_record()) return *record;
    if (!status || home_.is_locked()) continue;
    if (!status->success()) fail_to_start(*status, log_offset);
    log_offset = spawn();  // Ours gave way to another command's server, which has ended since.
  }
  fail_to_wait();
}

// Returns where the new server's part of the log begins.
std::int64_t HomeServer::spawn() {
  make_folders(home_.folder);
  const File log(home_.server_log(), O_WRONLY | O_CREAT | O_APPEND);
  const std::int64_t log_offset = log.size();
  const Command command{
      .arguments = {sibling_program("promptherd"), "serve", "--on-demand", "--home", home_.folder},
      .environment = with_absolute_paths(current_environment()),
      .folder = "/",
  };
  child_.emplace(command, Streams{.output = log.descriptor(), .error = log.descriptor()}, Child::Lifetime::independent);
  return log_offset;
}

void HomeServer::fail_to_start(const ExitStatus& status, std::int64_t log_offset) const {
  File log(home_.server_log(), O_RDONLY);
  log.seek(log_offset);
  const std::string said = "\n" + log.read();
  const auto last_error = said.rfind("\n" + std::string(error_prefix));
  if (last_error != std::string::npos) refuse("{}", trim(said.substr(last_error + 1 + error_prefix.size())));
  refuse("the server {} as it started. The end of {}:\n{}", status.describe(), home_.server_log().string(),
         last_lines(said, 10));
}

void HomeServer::fail_to_wait() const {
  fail(ErrorKind::unavailable, "the server of {} has not come up in {}. See {}.", home_.folder.string(),
       format_duration(longest_start), home_.server_log().string());
}

std::optional<std::string> HomeServer::expected_from() const {
  try {
    if (home_.is_copy()) return std::nullopt;
    return std::string(trim(read_file(home_.expected_file())));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Also while that server ends, when it has taken its record away and still holds the lock.
bool HomeServer::is_held_by(const ServerRecord& server) const {
  const auto record = home_.read_record();
  if (!record) return home_.is_locked();
  if (record->pid != server.pid || record->host != server.host) return false;
  return server.is_on_this_host() ? home_.is_locked() : home_.is_record_fresh();
}

bool HomeServer::wait_until_gone(const ServerRecord& server, Duration timeout) {
  const auto start = Stopwatch::now();
  for (int round = 1; is_held_by(server); ++round) {
    if (elapsed_since(start) >= timeout) return false;
    interrupts_.sleep(backoff(round, 2ms, 50ms));
  }
  if (!server.is_on_this_host()) return true;
  // The process outlives its lock by a moment.
  const auto unlocked = Stopwatch::now();
  while (process_start_time(server.pid) && elapsed_since(unlocked) < 2s) interrupts_.sleep(2ms);
  return true;
}

}  // namespace promptherd::cli
