#pragma once

#include <cstdint>
#include <optional>
#include <thread>

#include "common/system/change_signal.hpp"
#include "worker/agent/server_connection.hpp"

namespace promptherd::worker {

// Copies the job's log to the server while this object lives, from its first byte, so with what the setup lines
// printed. The log is the file behind standard error. It stays in place, and the scheduler returns it at the job's end.
// Does nothing unless the ticket asks for it and that is a plain file.
class LogSender {
 public:
  LogSender(const fs::path& ticket_file, const wire::Ticket& ticket);

  // Sends the last lines, unless the server has been away.
  ~LogSender();

 private:
  void run();
  bool send_news(Duration patience);

  ServerConnection connection_;
  std::optional<File> log_;
  std::int64_t sent_ = 0;
  ChangeSignal closing_;
  std::jthread thread_;
};

}  // namespace promptherd::worker
