#include "worker/agent/server_connection.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd::worker {

wire::Ticket read_ticket(const fs::path& path) {
  const std::string text = read_file(path);
  wire::Ticket ticket;
  try {
    ticket = wire::decode<wire::Ticket>(text);
  } catch (const Error&) {
    ticket = {};
  }
  if (ticket.addresses.empty() || ticket.token.empty()) {
    refuse("{} is not a ticket. The server writes one for each job that it submits.", path.string());
  }
  return ticket;
}

ServerConnection::ServerConnection(fs::path ticket_file, wire::Ticket ticket)
    : ticket_file_(std::move(ticket_file)), ticket_(std::move(ticket)) {}

std::string ServerConnection::send(const HttpCall& call) {
  if (!client_) reread_ticket();
  std::vector<std::string> failures;
  bool token_refused = false;
  while (failures.size() < ticket_.addresses.size()) {
    try {
      return connect()->send(call);
    } catch (const Unreachable& error) {
      failures.emplace_back(error.what());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unauthorized) throw;
      // On this node the address may be some other server's.
      failures.push_back(ticket_.addresses[address_] + ": the token was refused");
      token_refused = true;
    }
    disconnect();
    address_ = (address_ + 1) % ticket_.addresses.size();
  }
  if (token_refused && !reread_ticket()) throw JobEnded("the server refused this job's token, so the job has ended");
  throw Unreachable(join(failures, "; "));
}

void ServerConnection::interrupt() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<HttpClient> client = client_;
  lock.unlock();
  if (client) client->interrupt();
}

// Returns whether it now says something else.
bool ServerConnection::reread_ticket() {
  try {
    wire::Ticket fresh = read_ticket(ticket_file_);
    if (fresh.addresses == ticket_.addresses && fresh.token == ticket_.token &&
        fresh.fingerprint == ticket_.fingerprint)
      return false;
    ticket_ = std::move(fresh);
    address_ = 0;
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) return false;  // A shared file system may be away for a while too.
    throw JobEnded(fmt::format("the ticket {} is gone, so the job has ended", ticket_file_.string()));
  }
}

std::shared_ptr<HttpClient> ServerConnection::connect() {
  const std::scoped_lock lock(mutex_);
  if (!client_)
    client_ =
        std::make_shared<HttpClient>(ServerAddress{ticket_.addresses[address_], ticket_.token, ticket_.fingerprint});
  return client_;
}

void ServerConnection::disconnect() {
  const std::scoped_lock lock(mutex_);
  client_.reset();
}

}  // namespace promptherd::worker
