#include "cli/link/relay.hpp"

#include <array>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "cli/show/output.hpp"
#include "common/base/error.hpp"
#include "common/base/scope_exit.hpp"
#include "common/system/peer.hpp"
#include "common/wire/address.hpp"

namespace promptherd::cli {
namespace {

namespace asio = boost::asio;
using asio::awaitable;
using asio::use_awaitable;
using namespace asio::experimental::awaitable_operators;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using SecureSocket = asio::ssl::stream<tcp::socket>;

// Each takes two of the usual 1,024 descriptors.
constexpr int max_connections = 400;
constexpr Duration longest_dial = 5s;

awaitable<void> rest(Duration duration) {
  asio::steady_timer timer(co_await asio::this_coro::executor, duration);
  co_await timer.async_wait(use_awaitable);
}

// Empty on success, and else what went wrong.
awaitable<std::string> dial(SecureSocket& server, std::string address) {
  const auto [host, port] = parse_host_and_port(address).value_or(HostAndPort{});
  try {
    tcp::resolver resolver(server.get_executor());
    const auto endpoints = co_await resolver.async_resolve(host, std::to_string(port), use_awaitable);
    co_await asio::async_connect(server.next_layer(), endpoints, use_awaitable);
    server.next_layer().set_option(tcp::no_delay(true));
    co_await server.async_handshake(SecureSocket::client, use_awaitable);
    co_return "";
  } catch (const boost::system::system_error& error) {
    co_return error.code().message();
  }
}

// Until either side closes.
template <typename From, typename To>
awaitable<void> pump(From& from, To& to) {
  std::array<char, 16384> buffer{};
  for (ErrorCode error; !error;) {
    const auto size = co_await from.async_read_some(asio::buffer(buffer), asio::redirect_error(use_awaitable, error));
    if (!error) co_await asio::async_write(to, asio::buffer(buffer, size), asio::redirect_error(use_awaitable, error));
  }
}

class Relay {
 public:
  explicit Relay(Home home) : home_(std::move(home)) {
    const std::string file = home_.certificate_file();
    try {
      // The home's own certificate is the only one that is trusted.
      for (asio::ssl::context* tls : {&as_owner_, &as_stranger_}) {
        tls->set_verify_mode(asio::ssl::verify_peer);
        tls->load_verify_file(file);
      }
      as_owner_.use_certificate_chain_file(file);
      as_owner_.use_private_key_file(file, asio::ssl::context::pem);
    } catch (const boost::system::system_error& error) {
      refuse("cannot read the server's certificate, {}: {}.", file, error.code().message());
    }
  }

  awaitable<void> accept_all(tcp::acceptor& acceptor) {
    while (true) {
      ErrorCode error;
      tcp::socket client = co_await acceptor.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) co_await rest(100ms);
      if (!error && connections_ < max_connections)
        asio::co_spawn(acceptor.get_executor(), pass_on(std::move(client)), asio::detached);
    }
  }

 private:
  // With no server to reach, the client is hung up on, as it would be at the server's own port.
  awaitable<void> pass_on(tcp::socket client) {
    ++connections_;
    const ScopeExit leave([this] { --connections_; });
    client.set_option(tcp::no_delay(true));
    asio::ssl::context& tls = is_peer_this_user(client.native_handle()) ? as_owner_ : as_stranger_;
    const auto addresses = home_.read_record().value_or(ServerRecord{}).addresses;
    std::string problem = "none runs";
    for (std::size_t tried = 0, first = address_; tried < addresses.size(); ++tried) {
      const std::size_t place = (first + tried) % addresses.size();
      SecureSocket server(client.get_executor(), tls);
      const auto outcome = co_await (dial(server, addresses[place]) || rest(longest_dial));
      if (outcome.index() == 0 && std::get<0>(outcome).empty()) {
        address_ = place;
        is_cut_off_ = false;
        co_await (pump(client, server) || pump(server, client));
        co_return;
      }
      problem = fmt::format("{}: {}", addresses[place], outcome.index() == 0 ? std::get<0>(outcome) : "no answer");
    }
    if (!std::exchange(is_cut_off_, true)) note("The server is out of reach ({}). Still listening.", problem);
  }

  Home home_;
  asio::ssl::context as_owner_{asio::ssl::context::tlsv13_client};  // Shows the server the home's key.
  asio::ssl::context as_stranger_{asio::ssl::context::tlsv13_client};
  std::size_t address_ = 0;  // The one that worked last.
  int connections_ = 0;
  bool is_cut_off_ = false;
};

tcp::acceptor listen_on(asio::io_context& context, const std::string& address) {
  const auto [host, port] = parse_host_and_port(address).value_or(HostAndPort{});
  ErrorCode error;
  const auto ip = asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error);
  if (error || !ip.is_loopback())
    refuse("'{}' is not a loopback address with a port. Pass one such as --listen 127.0.0.1:8765.", address);
  try {
    return {context, tcp::endpoint(ip, port)};
  } catch (const boost::system::system_error& failure) {
    fail(ErrorKind::conflict, "cannot listen on {} ({}). Choose another port with --listen.", address,
         failure.code().message());
  }
}

}  // namespace

void relay(const Home& home, const std::string& address, Interrupts& interrupts,
           const std::function<void(const std::string&)>& listening) {
  Relay relay(home);  // It outlives the coroutines, which go with the context.
  asio::io_context context;
  tcp::acceptor acceptor = listen_on(context, address);
  const tcp::endpoint bound = acceptor.local_endpoint();
  listening(fmt::format("http://{}:{}", bound.address().is_v6() ? "[::1]" : bound.address().to_string(), bound.port()));
  asio::co_spawn(context, relay.accept_all(acceptor), asio::detached);
  while (true) {
    context.run_for(100ms);
    interrupts.check();
  }
}

}  // namespace promptherd::cli
