#include "server/http/listener.hpp"

#include <list>

#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl/context.hpp>

#include "common/system/log.hpp"
#include "common/wire/address.hpp"
#include "server/http/connection.hpp"
#include "server/http/tls_stream.hpp"

namespace promptherd::http {
namespace {

tcp::endpoint endpoint_of(const std::string& address) {
  const auto [host, port] = parse_host_and_port(address).value_or(HostAndPort{});
  boost::system::error_code error;
  const auto ip = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  if (error) {
    refuse("cannot listen on '{}'. Write HOST:PORT with a numeric host, such as 127.0.0.1:8765, and port 0 for any.",
           address);
  }
  return {ip, port};
}

struct Acceptor {
  tcp::acceptor acceptor;
  std::unique_ptr<asio::ssl::context> tls;
};

awaitable<void> accept(Acceptor* port, Shared* shared) {
  const auto loop = port->acceptor.get_executor();
  while (port->acceptor.is_open()) {
    auto [error, socket] = co_await port->acceptor.async_accept(with_code);
    if (!error && port->tls) {
      asio::co_spawn(loop, Connection<TlsStream>::serve({std::move(socket), port->tls->native_handle()}, shared),
                     asio::detached);
    } else if (!error) {
      asio::co_spawn(loop, Connection<beast::tcp_stream>::serve(beast::tcp_stream(std::move(socket)), shared),
                     asio::detached);
    } else if (port->acceptor.is_open()) {
      log::warn("cannot accept a connection: {}", error.message());
      asio::steady_timer pause(loop, 1s);
      co_await pause.async_wait(use_awaitable);
    }
  }
}

}  // namespace

class Listener::State {
 public:
  Bound open(const tcp::endpoint& wanted, std::unique_ptr<asio::ssl::context> tls, std::string_view setting) {
    const auto host =
        wanted.address().is_v6() ? "[" + wanted.address().to_string() + "]" : wanted.address().to_string();
    const std::scoped_lock lock(mutex);
    try {
      Acceptor& port = listeners.emplace_back(tcp::acceptor(loop, wanted), std::move(tls));
      Bound bound{host, port.acceptor.local_endpoint().port(), wanted.address().is_unspecified()};
      asio::co_spawn(loop, accept(&port, &shared), asio::detached);
      return bound;
    } catch (const boost::system::system_error& error) {
      fail(ErrorKind::conflict, "cannot listen on {}:{}: {}. Choose another with {}, or port 0 for any free one.", host,
           wanted.port(), lower_case(error.code().message()), setting);
    }
  }

  // Suspended connections refer to `shared`, and go when the loop is shut down.
  struct Loop : asio::io_context {
    using asio::io_context::shutdown;
  };

  Loop loop;
  Shared shared;
  std::mutex mutex;
  std::list<Acceptor> listeners;
  std::thread thread;
};

Listener::Listener() : state_(std::make_unique<State>()) {}

Listener::~Listener() { stop(); }  // NOLINT(bugprone-exception-escape): joining our own threads does not fail.

Bound Listener::open(const std::string& address) {
  const tcp::endpoint wanted = endpoint_of(address);
  if (!wanted.address().is_loopback()) {
    refuse(
        "cannot listen on '{}': plain HTTP would show the token to the network. Use 127.0.0.1, and `ssh -L` from other "
        "machines.",
        address);
  }
  return state_->open(wanted, nullptr, "--listen");
}

Bound Listener::open_secure(const std::string& address, const Certificate& certificate) {
  auto tls = std::make_unique<asio::ssl::context>(asio::ssl::context::tlsv13_server);
  SSL_CTX_set_num_tickets(tls->native_handle(), 0);  // No client resumes a session.
  // A client may show a certificate. Jobs have none, and TlsStream tells whether it is the home's.
  SSL_CTX_set_verify(tls->native_handle(), SSL_VERIFY_PEER, [](int, X509_STORE_CTX*) { return 1; });
  try {
    tls->use_certificate_chain(asio::buffer(certificate.pem));
    tls->use_private_key(asio::buffer(certificate.pem), asio::ssl::context::pem);
  } catch (const boost::system::system_error& error) {
    refuse("the server's certificate is unusable: {}. Remove tls.pem from the home, and a new one is made.",
           error.what());
  }
  return state_->open(endpoint_of(address), std::move(tls), "tls_listen");
}

void Listener::start(const Router& router, ChangeSignal& changes) {
  State& state = *state_;
  state.shared.router = &router;
  state.shared.changes = &changes;
  changes.set_listener([&state] {
    asio::post(state.loop, [&state] {
      for (asio::steady_timer* timer : state.shared.sleepers) timer->cancel();
    });
  });
  state.thread = std::thread([&state] { state.loop.run(); });
}

void Listener::stop() {
  State& state = *state_;
  if (!state.thread.joinable()) return;
  state.shared.changes->set_listener(nullptr);
  asio::post(state.loop, [&state] {
    const std::scoped_lock lock(state.mutex);
    for (Acceptor& port : state.listeners) port.acceptor.close();
  });
  for (const auto start = Stopwatch::now(); state.shared.busy > 0 && elapsed_since(start) < 2s;) {
    std::this_thread::sleep_for(5ms);
  }
  state.loop.stop();
  state.thread.join();
  state.shared.for_people.threads.join();
  state.shared.for_workers.threads.join();
  state.loop.shutdown();
}

}  // namespace promptherd::http
