#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>

#include "common/client/http_client.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

// The job is over as far as the server is concerned, and no later call can succeed.
class JobEnded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Refuses a file that is not a ticket, without quoting it.
wire::Ticket read_ticket(const fs::path& path);

// How long to wait after so many failed calls in a row.
inline Duration retry_delay(int failures) { return backoff(failures, Duration(50), Duration(1000)); }

// A connection that follows the server when it restarts or moves. One thread calls; any may interrupt.
class ServerConnection {
 public:
  ServerConnection(fs::path ticket_file, wire::Ticket ticket);

  // Tries each address of the ticket, starting with the one that last answered, and rereads the ticket before it
  // reconnects. Throws Unreachable, JobEnded, or an Error with the server's own message.
  std::string send(const HttpCall& call);

  // Cuts off the call in progress, if there is one.
  void interrupt();

 private:
  bool reread_ticket();
  std::shared_ptr<HttpClient> connect();
  void disconnect();

  fs::path ticket_file_;
  wire::Ticket ticket_;
  std::size_t address_ = 0;
  std::mutex mutex_;  // Guards changes of `client_`, and its use by other threads.
  std::shared_ptr<HttpClient> client_;
};

}  // namespace promptherd::worker
