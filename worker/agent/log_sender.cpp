#include "worker/agent/log_sender.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/system/log.hpp"

namespace promptherd::worker {

LogSender::LogSender(const fs::path& ticket_file, const wire::Ticket& ticket) : connection_(ticket_file, ticket) {
  const fs::path standard_error = "/proc/self/fd/2";
  if (std::error_code none; !ticket.sends_log || !fs::is_regular_file(standard_error, none)) return;
  try {
    log_.emplace(standard_error, O_RDONLY);
    thread_ = std::jthread([this] { run(); });
  } catch (const Error& error) {
    log::warn("this log reaches the server only when the job ends: {}", error.what());
  }
}

LogSender::~LogSender() { closing_.raise(); }

void LogSender::run() {
  bool server_answers = true;
  while (closing_.count() == 0) {
    server_answers = send_news(10s);
    closing_.wait(0, 2s);
  }
  if (server_answers) send_news(1s);
}

// A failure is not logged: the agents tell of the server's absence, and all that is unsent goes with the next try.
bool LogSender::send_news(Duration patience) try {
  if (!log_) return false;
  for (const std::int64_t end = log_->size(); sent_ < end;) {
    log_->seek(sent_);
    std::string piece = log_->read();
    const std::int64_t expected = sent_ + std::ssize(piece);
    if (piece.empty()) break;
    const std::string reply = connection_.send({.method = "PUT",
                                                .target = fmt::format("/api/v1/worker/log?offset={}", sent_),
                                                .body = std::move(piece),
                                                .headers = {{"Content-Type", "application/octet-stream"}},
                                                .patience = patience});
    sent_ = std::clamp<std::int64_t>(parse_json(reply, "the reply").at("size").get<std::int64_t>(), 0, expected);
    if (sent_ < expected) break;  // The server has lost a part, which goes again next time.
  }
  return true;
} catch (const std::exception&) {
  return false;
}

}  // namespace promptherd::worker
