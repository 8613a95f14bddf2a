// One client's connection, on the event loop. Only listener.cpp includes this, since Beast is slow to compile.
#pragma once

#include <atomic>
#include <set>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <poll.h>

#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/base/text.hpp"
#include "common/system/change_signal.hpp"
#include "common/system/peer.hpp"
#include "common/wire/proof.hpp"
#include "server/http/connection_limit.hpp"
#include "server/http/router.hpp"
#include "server/http/tls_stream.hpp"

namespace promptherd::http {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

inline constexpr auto with_code = asio::as_tuple(use_awaitable);
inline constexpr std::uint32_t max_header_bytes = 32U << 10U;
inline constexpr std::uint64_t max_body_bytes = std::uint64_t{64} << 20U;
inline constexpr std::uint64_t max_file_bytes = std::uint64_t{64} << 30U;
inline constexpr std::size_t piece_bytes = std::size_t{256} << 10U;
inline constexpr auto longest_silence = 2min;
inline constexpr auto longest_greeting = 10s;  // For the handshake, and for the headers until a token has been shown.

inline constexpr auto between_wakings = 100us;

// Workers and people each have one, so that people cannot hold up heartbeats.
struct HandlerPool {
  // For the bodies that are being read or handled. A request that would pass it waits, unread.
  static constexpr std::uint64_t room_bytes = 2 * max_body_bytes;

  explicit HandlerPool(std::size_t count) : threads(count) {}

  asio::thread_pool threads;
  std::uint64_t body_bytes = 0;
};

// What the connections share. But for the threads and `busy`, only the event loop touches it.
struct Shared {
  const Router* router = nullptr;
  ChangeSignal* changes = nullptr;
  ConnectionLimit limit{ConnectionLimit::room_in_this_process()};
  std::set<asio::steady_timer*> sleepers;
  Stopwatch::time_point next_waking;
  std::atomic<int> busy = 0;    // Requests that are being handled or answered.
  HandlerPool for_workers{16};  // Most of these threads wait for the same commit.
  HandlerPool for_people{8};
};

// `Stream` is beast::tcp_stream, or TlsStream.
template <class Stream>
class Connection {
 public:
  Connection(Stream stream, Shared& shared)
      : stream_(std::move(stream)), shared_(shared), slot_(shared.limit, [this] { stream_.close(); }) {}

  static awaitable<void> serve(Stream stream, Shared* shared) {
    Connection connection(std::move(stream), *shared);
    connection.stream_.socket().set_option(tcp::no_delay(true));
    if constexpr (!is_secure) connection.is_owners_ = is_peer_this_user(connection.stream_.socket().native_handle());
    while (co_await connection.exchange()) {
    }
    co_await connection.linger();
  }

 private:
  static constexpr bool is_secure = std::is_same_v<Stream, TlsStream>;
  using Parser = beast::http::request_parser<beast::http::buffer_body>;

  // Returns whether the connection can take another request.
  awaitable<bool> exchange() {
    Parser parser;
    parser.header_limit(max_header_bytes);
    parser.body_limit(boost::none);
    stream_.expires_after(slot_.is_known() ? longest_silence : longest_greeting);
    const auto [error, size] = co_await beast::http::async_read_header(stream_, buffer_, parser, with_code);
    if (error) {
      if (is_malformed(error)) co_await send(problem_with_headers(error), 11, false);
      co_return false;
    }

    Request request{.method = parser.get().method_string(), .target = parser.get().target()};
    for (const auto& field : parser.get()) request.headers[lower_case(field.name_string())] = field.value();
    if constexpr (is_secure) is_owners_ = stream_.peer_has_our_key();
    request.from_owner = is_owners_;
    const bool is_urgent =
        request.target.starts_with("/api/v1/worker/") || request.target.starts_with(wire::proof_path);
    pool_ = is_urgent ? &shared_.for_workers : &shared_.for_people;
    ++shared_.busy;
    const ScopeExit count([busy = &shared_.busy] { --*busy; });
    Response response;
    try {
      response = co_await answer(&parser, &request);
    } catch (const boost::system::system_error&) {
      co_return false;
    } catch (...) {
      response = problem_from_exception();
    }
    shared_.router->finish(request, response);
    if (request.method == "HEAD") response = {.status = response.status, .headers = response.headers};
    const bool keep =
        parser.is_done() && parser.keep_alive() && parser.get().version() == 11 && request.method != "HEAD";
    co_await send(std::move(response), parser.get().version(), keep);
    co_return keep;
  }

  // As opposed to a connection that broke or was silent for too long.
  static bool is_malformed(const boost::system::error_code& error) {
    return error.category() == make_error_code(beast::http::error::bad_method).category() &&
           error != beast::http::error::end_of_stream && error != beast::http::error::partial_message;
  }

  static Response problem_with_headers(const boost::system::error_code& error) {
    if (error != beast::http::error::header_limit)
      return problem(400, "Bad Request", "the request is not valid HTTP: " + error.message());
    return problem(
        431, "Request Header Fields Too Large",
        fmt::format("the headers are larger than {}. Send long text in the body.", format_bytes(max_header_bytes)));
  }

  awaitable<Response> answer(Parser* parser, Request* request) {
    Response response;
    const Route* route = nullptr;
    Receiver receiver;
    co_await offload([&] {
      route = shared_.router->admit(*request, response);
      if (route != nullptr && route->receive) receiver = route->receive(*request);
    });
    if (route == nullptr) co_return response;
    request->client_has_left = std::bind_front(has_hung_up, stream_.socket().native_handle());
    if (route->access != Access::open && !slot_.make_known()) {
      fail(ErrorKind::unavailable,
           "the server has {} connections, which is its limit. Try again; `ulimit -Hn` sets that limit.",
           shared_.limit.known_limit());
    }

    {
      const std::uint64_t room = co_await make_room(parser, &receiver);
      const ScopeExit give_back([&] { pool_->body_bytes -= room; });
      co_await read_body(parser, request, &receiver);
      co_await offload([&] { response = route->receive ? receiver.finish() : route->handle(*request); });
      std::string().swap(request->body);
      buffer_.shrink_to_fit();
    }
    while (response.later) {
      const Later later = std::move(*response.later);
      co_await sleep(later.timeout, later.seen);
      co_await wait_for_turn();
      co_await offload([&] { response = later.resume(); });
    }
    co_return response;
  }

  // Returns what it has reserved. Small bodies pass freely, since the number of connections bounds them.
  awaitable<std::uint64_t> make_room(const Parser* parser, const Receiver* receiver) {
    const std::uint64_t size = parser->chunked() ? max_body_bytes / 4 : parser->content_length().value_or(0);
    if (size <= max_header_bytes / 4 || !slot_.is_known()) co_return 0;
    const std::uint64_t room = std::min(size, receiver->write ? 2 * piece_bytes : max_body_bytes);
    while (pool_->body_bytes + room > HandlerPool::room_bytes) co_await sleep(20ms, std::nullopt);
    pool_->body_bytes += room;
    co_return room;
  }

  awaitable<void> read_body(Parser* parser, Request* request, const Receiver* receiver) {
    if (parser->is_done()) co_return;
    std::uint64_t limit = receiver->write ? max_file_bytes : max_body_bytes;
    if (!slot_.is_known()) limit = max_header_bytes;
    const std::uint64_t announced = parser->content_length().value_or(0);
    expect_within(announced, limit);
    if (lower_case(request->header("expect")) == "100-continue") co_await write("HTTP/1.1 100 Continue\r\n\r\n");

    std::string piece(parser->chunked() ? piece_bytes : std::min<std::size_t>(announced, piece_bytes), '\0');
    buffer_.reserve(piece.size());  // Beast reads no more at once than the buffer holds.
    for (std::uint64_t total = 0; !parser->is_done();) {
      auto& body = parser->get().body();
      body.data = piece.data();
      body.size = piece.size();
      stream_.expires_after(longest_silence);
      const auto [error, size] = co_await beast::http::async_read(stream_, buffer_, *parser, with_code);
      if (error != beast::http::error::need_buffer && is_malformed(error))
        refuse("the request's body is not valid HTTP: {}.", error.message());
      if (error && error != beast::http::error::need_buffer) throw boost::system::system_error(error);
      const std::string_view bytes(piece.data(), piece.size() - body.size);
      expect_within(total += bytes.size(), limit);
      if (receiver->write) {
        co_await offload([&] { receiver->write(bytes); });
      } else {
        request->body.reserve(announced);
        request->body += bytes;
      }
    }
  }

  static void expect_within(std::uint64_t bytes, std::uint64_t limit) {
    if (bytes <= limit) return;
    fail(ErrorKind::too_large, "the request is larger than {}. Send many prompts as a file, to /api/v1/uploads.",
         format_bytes(static_cast<std::int64_t>(limit)));
  }

  static bool has_hung_up(int socket) {
    pollfd state{.fd = socket, .events = POLLRDHUP};
    return poll(&state, 1, 0) > 0;
  }

  // Throws once the client has gone, so that nothing is leased or made for nobody.
  awaitable<void> sleep(Duration timeout, std::optional<std::uint64_t> seen) {
    asio::steady_timer timer(stream_.get_executor());
    if (seen) shared_.sleepers.insert(&timer);
    const ScopeExit leave([&] { shared_.sleepers.erase(&timer); });
    --shared_.busy;
    const ScopeExit count([&] { ++shared_.busy; });
    const auto end = Stopwatch::now() + timeout;
    while (true) {
      if (has_hung_up(stream_.socket().native_handle())) throw boost::system::system_error(asio::error::eof);
      if ((seen && shared_.changes->count() != *seen) || Stopwatch::now() >= end) co_return;
      timer.expires_at(std::min(end, Stopwatch::now() + 1s));
      co_await timer.async_wait(with_code);
    }
  }

  // One change may wake thousands, who must not all get ahead of the next heartbeat.
  awaitable<void> wait_for_turn() {
    const auto now = Stopwatch::now();
    const auto turn = std::max(shared_.next_waking, now);
    shared_.next_waking = turn + between_wakings;
    if (turn == now) co_return;
    asio::steady_timer timer(stream_.get_executor(), turn);
    co_await timer.async_wait(with_code);
  }

  awaitable<void> send(Response response, unsigned version, bool keep) {
    const bool chunked = response.stream && version == 11;
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\nX-Content-Type-Options: nosniff\r\n", response.status,
                    std::string_view(beast::http::obsolete_reason(static_cast<beast::http::status>(response.status))));
    response.headers.try_emplace("Cache-Control", "no-store");
    if (!keep) response.headers["Connection"] = "close";
    if (chunked) response.headers["Transfer-Encoding"] = "chunked";
    if (!response.content_type.empty()) response.headers["Content-Type"] = response.content_type;
    if (!response.stream && response.status != 204 && response.status != 304)
      response.headers["Content-Length"] = std::to_string(response.body.size());
    for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
    co_await write(head + "\r\n" + response.body);

    while (response.stream) {
      std::string piece;
      co_await offload([&] { piece = response.stream(); });
      if (piece.empty() && !response.interval) response.stream = nullptr;
      if (chunked && (!piece.empty() || !response.stream)) piece = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
      co_await write(std::move(piece));
      if (response.interval) co_await sleep(*response.interval, std::nullopt);
    }
  }

  awaitable<void> write(std::string bytes) {
    for (std::size_t sent = 0; sent < bytes.size();) {
      stream_.expires_after(longest_silence);
      sent += co_await stream_.async_write_some(asio::buffer(bytes) + sent, use_awaitable);
    }
  }

  // Closing with unread bytes would reset the connection, and the client would never see why it was refused.
  awaitable<void> linger() {
    stream_.socket().shutdown(tcp::socket::shutdown_send);
    stream_.expires_after(5s);
    while (true) co_await stream_.async_read_some(buffer_.prepare(max_header_bytes), use_awaitable);
  }

  awaitable<void> offload(std::function<void()> action) {
    return asio::co_spawn(pool_->threads, run(std::move(action)), use_awaitable);
  }

  static awaitable<void> run(std::function<void()> action) {
    action();
    co_return;
  }

  Stream stream_;
  beast::flat_buffer buffer_;
  Shared& shared_;
  ConnectionLimit::Slot slot_;
  HandlerPool* pool_ = nullptr;
  bool is_owners_ = false;
};

}  // namespace promptherd::http
