#pragma once

#include <optional>

#include "cli/link/interrupts.hpp"
#include "common/system/process.hpp"
#include "common/wire/home.hpp"

namespace promptherd::cli {

// What starts the line with which the program reports a failure.
inline constexpr std::string_view error_prefix = "promptherd: ";

// Finds or starts the server of a home.
class HomeServer {
 public:
  HomeServer(Home home, Interrupts& interrupts) : home_(std::move(home)), interrupts_(interrupts) {}

  const Home& home() const { return home_; }

  // The record of the live server, waiting for one that is starting or ending. A dead server's record is never
  // returned: its port may be someone else's now. One on another host counts while it renews its record, and
  // an Error is thrown if it has no TLS listener.
  std::optional<ServerRecord> find();

  // Starts a detached server that ends when there is no work, unless another command is quicker.
  // Throws an Error with the server's own message if it cannot start.
  ServerRecord start();

  bool was_started_here(const ServerRecord& server) const {
    return child_ && child_->pid() == server.pid && server.is_on_this_host();
  }

  // The batch job that is to bring the server, if there is one.
  std::optional<std::string> expected_from() const;

  // False if `server` still holds the home after `timeout`.
  bool wait_until_gone(const ServerRecord& server, Duration timeout);

 private:
  std::optional<ServerRecord> live_record() const;
  bool is_held_by(const ServerRecord& server) const;
  std::int64_t spawn();
  [[noreturn]] void fail_to_start(const ExitStatus& status, std::int64_t log_offset) const;
  [[noreturn]] void fail_to_wait() const;

  Home home_;
  Interrupts& interrupts_;
  std::optional<Child> child_;
};

}  // namespace promptherd::cli
