#include "worker/runners/http/connections.hpp"

#include <array>
#include <cerrno>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/base/error.hpp"

namespace promptherd::worker {

namespace http = boost::beast::http;

struct Connections::Connection {
  Descriptor socket;
  bool is_proven = false;  // It has been made, and leads to our server.
  bool is_reused = false;
  CallId call = 0;             // 0 while it is idle.
  std::string unsent{};        // The request, until all of it has gone.
  std::size_t sent_bytes = 0;  // Of that. With pictures it is too long to shift after each write.
  std::string unparsed{};
  std::unique_ptr<http::response_parser<http::string_body>> parser{};
};

Connections::Connections(const ServerAddress& address, std::string key)
    : address_(address), key_(std::move(key)), poller_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller_) fail_on_file("make", "an epoll descriptor");
}

Connections::~Connections() = default;

void Connections::send(CallId call, std::string_view path, std::string_view body) {
  if (idle_.empty()) {
    Descriptor socket = address_.connect();
    if (!socket) {
      arrivals_.push_back(
          {call, errno == ECONNREFUSED || errno == ENOENT ? Arrival::End::broken : Arrival::End::unsent});
      return;
    }
    idle_.push_back(socket.get());
    auto& added = open_[idle_.back()] = std::make_unique<Connection>();
    added->socket = std::move(socket);
  }
  Connection& connection = *open_.at(idle_.back());
  idle_.pop_back();
  connection.call = call;
  connection.unsent = fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n",
                                  body.empty() ? "GET" : "POST", path, key_);
  if (!body.empty())
    connection.unsent += fmt::format("Content-Type: application/json\r\nContent-Length: {}\r\n", body.size());
  connection.unsent.append("\r\n").append(body);
  connection.parser = std::make_unique<http::response_parser<http::string_body>>();
  connection.parser->eager(true);
  connection.parser->body_limit(std::uint64_t{1} << 30U);
  if (connection.is_proven) {
    write(connection);
  } else {
    watch(connection, EPOLL_CTL_ADD);
  }
}

void Connections::abort(CallId call) {
  std::erase_if(open_, [&](const auto& entry) { return entry.second->call == call; });
  std::erase_if(arrivals_, [&](const Arrival& arrival) { return arrival.call == call; });
}

int Connections::descriptor(int wake) {
  if (wake >= 0 && !std::exchange(watches_wake_, true)) {
    epoll_event event{EPOLLIN, {.fd = wake}};
    epoll_ctl(poller_.get(), EPOLL_CTL_ADD, wake, &event);
  }
  return poller_.get();
}

void Connections::watch(const Connection& connection, int operation) const {
  epoll_event event{connection.unsent.empty() ? EPOLLIN : EPOLLIN | EPOLLOUT, {.fd = connection.socket.get()}};
  if (epoll_ctl(poller_.get(), operation, connection.socket.get(), &event) != 0) fail_on_file("watch", "a connection");
}

std::vector<Arrival> Connections::receive() {
  std::array<epoll_event, 512> events;  // NOLINT(*-member-init)
  const int count = epoll_wait(poller_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const int socket = event.data.fd;
    const auto found = open_.find(socket);
    if (found == open_.end()) continue;
    if (event.events == EPOLLOUT) {
      write(*found->second);
    } else {
      read(*found->second);
    }
  }
  return std::exchange(arrivals_, {});
}

void Connections::write(Connection& connection) {
  if (!connection.is_proven && !address_.still_listens()) {
    end(connection, {connection.call, Arrival::End::broken}, false);
    return;
  }
  connection.is_proven = true;
  // A failure shows when reading, as may an answer that came before the server closed.
  const std::string_view rest = std::string_view(connection.unsent).substr(connection.sent_bytes);
  connection.sent_bytes +=
      std::max<ssize_t>(::send(connection.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL), 0);
  if (connection.sent_bytes == connection.unsent.size()) {
    std::string().swap(connection.unsent);
    connection.sent_bytes = 0;
  }
  watch(connection, EPOLL_CTL_MOD);
}

void Connections::read(Connection& connection) {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init)
  const ssize_t count = recv(connection.socket.get(), buffer.data(), buffer.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (connection.call == 0) {
    std::erase(idle_, connection.socket.get());
    open_.erase(connection.socket.get());
    return;
  }
  auto& parser = *connection.parser;
  // A server closes a connection that has been idle, and that may cross with a request.
  if (count <= 0 && !parser.got_some()) {
    end(connection, {connection.call, connection.is_reused ? Arrival::End::unsent : Arrival::End::broken}, false);
    return;
  }
  boost::beast::error_code error;
  if (count > 0) {
    connection.unparsed.append(buffer.data(), count);
    std::size_t used = 0;
    while (!error && !parser.is_done() && used < connection.unparsed.size())
      used += parser.put(boost::asio::buffer(connection.unparsed) + used, error);
    connection.unparsed.erase(0, used);
  } else if (count == 0) {
    parser.put_eof(error);
  }
  const bool is_broken = count < 0 || (error && error != http::error::need_more);
  if (!is_broken && !parser.is_header_done()) return;

  auto& response = parser.get();
  Arrival arrival{.call = connection.call,
                  .status = parser.is_header_done() ? static_cast<int>(response.result_int()) : 0,
                  .is_stream = response[http::field::content_type].starts_with("text/event-stream"),
                  .body = std::exchange(response.body(), {})};
  if (!is_broken && !parser.is_done()) {
    arrivals_.push_back(std::move(arrival));
    return;
  }
  arrival.end = is_broken ? Arrival::End::broken : Arrival::End::whole;
  const bool is_clean = connection.unsent.empty() && connection.unparsed.empty();
  end(connection, std::move(arrival), !is_broken && count > 0 && is_clean && parser.keep_alive());
}

void Connections::end(Connection& connection, Arrival arrival, bool is_reusable) {
  arrivals_.push_back(std::move(arrival));
  if (!is_reusable) {
    open_.erase(connection.socket.get());
    return;
  }
  connection.call = 0;
  connection.is_reused = true;
  idle_.push_back(connection.socket.get());
}

int most_connections(int engines) {
  constexpr rlim_t for_all_else = 128;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65'536));
  setrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int>((std::clamp<rlim_t>(limit.rlim_cur, 2 * for_all_else, 65'536) - for_all_else) / engines);
}

}  // namespace promptherd::worker
