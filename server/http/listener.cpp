#include "server/http/listener.hpp"

#include <array>
#include <atomic>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <poll.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/log.hpp"

namespace promptherd::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using namespace std::chrono_literals;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr auto with_code = asio::as_tuple(use_awaitable);
constexpr std::uint32_t max_header_bytes = 32U << 10U;
constexpr std::uint64_t max_body_bytes = std::uint64_t{256} << 20U;
constexpr std::uint64_t max_file_bytes = std::uint64_t{64} << 30U;
constexpr std::size_t piece_bytes = std::size_t{256} << 10U;
constexpr auto longest_silence = 2min;

// What the connections share. But for the pools and `busy`, only the event loop touches it.
struct Shared {
  const Router* router = nullptr;
  Bell* changes = nullptr;
  std::set<asio::steady_timer*> sleepers;
  std::atomic<int> busy = 0;  // Requests that are being handled or answered.
  // Workers have threads of their own, so that people cannot hold up their heartbeats. Most of these wait for
  // the same commit.
  asio::thread_pool for_workers{16};
  asio::thread_pool for_people{8};
};

class Connection {
 public:
  Connection(tcp::socket socket, Shared& shared) : stream_(std::move(socket)), shared_(shared) {}

  static awaitable<void> serve(tcp::socket socket, Shared* shared) {
    socket.set_option(tcp::no_delay(true));
    Connection connection(std::move(socket), *shared);
    while (co_await connection.exchange()) {
    }
    co_await connection.linger();
  }

 private:
  using Parser = beast::http::request_parser<beast::http::buffer_body>;

  // Returns whether the connection can take another request.
  awaitable<bool> exchange() {
    Parser parser;
    parser.header_limit(max_header_bytes);
    parser.body_limit(boost::none);
    stream_.expires_after(longest_silence);
    const auto [error, size] = co_await beast::http::async_read_header(stream_, buffer_, parser, with_code);
    if (error) {
      if (error.category() != make_error_code(beast::http::error::bad_method).category() ||
          error == beast::http::error::end_of_stream || error == beast::http::error::partial_message) {
        co_return false;
      }
      co_await send(problem(400, "Bad Request", "the request is not valid HTTP: " + error.message()), 11, false);
      co_return false;
    }

    Request request{.method = parser.get().method_string(), .target = parser.get().target()};
    for (const auto& field : parser.get()) request.headers[lower_case(field.name_string())] = field.value();
    pool_ = request.target.starts_with("/api/v1/worker/") ? &shared_.for_workers : &shared_.for_people;
    ++shared_.busy;
    const std::shared_ptr<void> count(nullptr, [busy = &shared_.busy](void*) { --*busy; });
    Response response;
    try {
      response = co_await answer(&parser, &request);
    } catch (const boost::system::system_error&) {
      co_return false;
    } catch (...) {
      response = problem_from_exception();
    }
    const bool keep =
        parser.is_done() && parser.keep_alive() && parser.get().version() == 11 && request.method != "HEAD";
    co_await send(std::move(response), parser.get().version(), keep);
    co_return keep;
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

    co_await read_body(parser, request, &receiver);
    co_await offload([&] { response = route->receive ? receiver.finish() : route->handle(*request); });
    while (response.later) {
      const Later later = std::move(*response.later);
      co_await sleep(later.timeout, later.heard);
      co_await offload([&] { response = later.resume(); });
    }
    co_return response;
  }

  awaitable<void> read_body(Parser* parser, Request* request, const Receiver* receiver) {
    if (parser->is_done()) co_return;
    const std::uint64_t limit = receiver->write ? max_file_bytes : max_body_bytes;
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
      if (error && error != beast::http::error::need_buffer) throw boost::system::system_error(error);
      const std::string_view bytes(piece.data(), piece.size() - body.size);
      expect_within(total += bytes.size(), limit);
      if (receiver->write) {
        co_await offload([&] { receiver->write(bytes); });
      } else {
        request->body += bytes;
      }
    }
  }

  static void expect_within(std::uint64_t bytes, std::uint64_t limit) {
    if (bytes <= limit) return;
    fail(ErrorKind::too_large, "the request is larger than {}. Send many prompts as a file, to /api/v1/uploads.",
         format_bytes(static_cast<std::int64_t>(limit)));
  }

  // Throws once the client has gone, so that nothing is leased or made for nobody.
  awaitable<void> sleep(Duration timeout, std::uint64_t heard) {
    asio::steady_timer timer(stream_.get_executor());
    shared_.sleepers.insert(&timer);
    const std::shared_ptr<void> leave(nullptr, [&](void*) { shared_.sleepers.erase(&timer); });
    --shared_.busy;
    const std::shared_ptr<void> count(nullptr, [&](void*) { ++shared_.busy; });
    const auto end = Stopwatch::now() + timeout;
    while (true) {
      pollfd state{.fd = stream_.socket().native_handle(), .events = POLLRDHUP};
      if (poll(&state, 1, 0) > 0) throw boost::system::system_error(asio::error::eof);
      if (shared_.changes->rings() != heard || Stopwatch::now() >= end) co_return;
      timer.expires_at(std::min(end, Stopwatch::now() + 1s));
      co_await timer.async_wait(with_code);
    }
  }

  awaitable<void> send(Response response, unsigned version, bool keep) {
    const bool chunked = response.stream && version == 11;
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n", response.status,
                    std::string_view(beast::http::obsolete_reason(static_cast<beast::http::status>(response.status))));
    if (!keep) response.headers["Connection"] = "close";
    if (chunked) response.headers["Transfer-Encoding"] = "chunked";
    if (!response.content_type.empty()) response.headers["Content-Type"] = response.content_type;
    if (!response.stream && response.status != 204)
      response.headers["Content-Length"] = std::to_string(response.body.size());
    for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
    co_await write(head + "\r\n" + response.body);

    while (response.stream) {
      std::string piece;
      co_await offload([&] { piece = response.stream(); });
      if (piece.empty()) response.stream = nullptr;
      if (chunked) piece = fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
      co_await write(std::move(piece));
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
    while (true) co_await stream_.async_read_some(buffer_.prepare(piece_bytes), use_awaitable);
  }

  awaitable<void> offload(std::function<void()> action) {
    return asio::co_spawn(*pool_, run(std::move(action)), use_awaitable);
  }

  static awaitable<void> run(std::function<void()> action) {
    action();
    co_return;
  }

  beast::tcp_stream stream_;
  beast::flat_buffer buffer_;
  Shared& shared_;
  asio::thread_pool* pool_ = nullptr;
};

tcp::endpoint loopback_endpoint(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : parse_integer(address.substr(colon + 1));
  if (!port || *port < 0 || *port > 65535) {
    refuse("cannot listen on '{}'. Write HOST:PORT, such as 127.0.0.1:8765, with port 0 for any.", address);
  }
  const std::string host = replace_all(replace_all(address.substr(0, colon), "[", ""), "]", "");
  boost::system::error_code error;
  const auto ip = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  if (error || !ip.is_loopback()) {
    refuse(
        "cannot listen on '{}': plain HTTP would show the token to the network. Use 127.0.0.1, and `ssh -L` from "
        "other machines.",
        address);
  }
  return {ip, static_cast<unsigned short>(*port)};
}

}  // namespace

class Listener::State {
 public:
  awaitable<void> accept() {
    while (acceptor.is_open()) {
      auto [error, socket] = co_await acceptor.async_accept(with_code);
      if (!error) {
        asio::co_spawn(loop, Connection::serve(std::move(socket), &shared), asio::detached);
      } else if (acceptor.is_open()) {
        log::warn("cannot accept a connection: {}", error.message());
        asio::steady_timer pause(loop, 1s);
        co_await pause.async_wait(use_awaitable);
      }
    }
  }

  // Suspended connections refer to `shared`, and go with the loop.
  struct Loop : asio::io_context {
    using asio::io_context::shutdown;
  };

  Loop loop;
  Shared shared;
  tcp::acceptor acceptor{loop};
  tcp::endpoint endpoint;
  std::thread thread;
};

Listener::Listener(const std::string& address) : state_(std::make_unique<State>()) {
  const tcp::endpoint wanted = loopback_endpoint(address);
  try {
    state_->acceptor = tcp::acceptor(state_->loop, wanted);
  } catch (const boost::system::system_error& error) {
    fail(ErrorKind::conflict, "cannot listen on {}: {}. Choose another port with --listen, or port 0 for any free one.",
         address, lower_case(error.code().message()));
  }
  state_->endpoint = state_->acceptor.local_endpoint();
}

Listener::~Listener() { stop(); }

int Listener::port() const { return state_->endpoint.port(); }

std::string Listener::url() const {
  const auto ip = state_->endpoint.address();
  return fmt::format("http://{}:{}", ip.is_v6() ? "[" + ip.to_string() + "]" : ip.to_string(), port());
}

void Listener::start(const Router& router, Bell& changes) {
  State& state = *state_;
  state.shared.router = &router;
  state.shared.changes = &changes;
  changes.set_listener([&state] {
    asio::post(state.loop, [&state] {
      for (asio::steady_timer* timer : state.shared.sleepers) timer->cancel();
    });
  });
  asio::co_spawn(state.loop, state.accept(), asio::detached);
  state.thread = std::thread([&state] { state.loop.run(); });
}

void Listener::stop() {
  State& state = *state_;
  if (!state.thread.joinable()) return;
  state.shared.changes->set_listener(nullptr);
  asio::post(state.loop, [&state] { state.acceptor.close(); });
  for (const auto start = Stopwatch::now(); state.shared.busy > 0 && elapsed_since(start) < 2s;) {
    std::this_thread::sleep_for(5ms);
  }
  state.loop.stop();
  state.thread.join();
  state.shared.for_people.join();
  state.shared.for_workers.join();
  state.loop.shutdown();
}

}  // namespace promptherd::http
