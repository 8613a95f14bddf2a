// How the command line and the worker call the server. This is the one place that includes cpp-httplib.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/files.hpp"

namespace httplib {
class ClientImpl;
}

namespace promptherd {

struct HttpCall {
  std::string method = "GET";
  std::string target;
  std::string body{};    // JSON, unless `headers` has a Content-Type.
  fs::path body_file{};  // Streamed in place of `body`.
  std::map<std::string, std::string> headers{};
  std::function<void(std::string_view)> on_data{};  // Takes a successful reply in pieces, in place of the result.
  Duration patience = 2min;                         // The longest silence to wait out.
};

// No whole reply came, so the request may or may not have been carried out.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What listens there could not prove that it has the token, so it was sent nothing.
class UnknownPeer : public Unreachable {
 public:
  using Unreachable::Unreachable;
};

// Where a server is, and how each side knows the other.
struct ServerAddress {
  std::string url;
  std::string token;
  std::string fingerprint{};  // For https: the SHA-256 of the one certificate to accept.
  fs::path home_key{};        // For https: the home's tls.pem, without which the owner's token opens nothing.
};

// One connection that is kept open. Over TLS the server must show the pinned certificate, and over plain HTTP the
// proof of common/wire/proof.hpp. It ignores proxy variables. One thread calls; any may interrupt.
class HttpClient {
 public:
  explicit HttpClient(ServerAddress server);
  ~HttpClient();

  // Returns the reply's body. Throws Unreachable, or an Error with the server's own message.
  std::string send(const HttpCall& call);

  // Makes a send() in progress throw Unreachable.
  void interrupt();

 private:
  std::optional<std::string> send_if_connected(const HttpCall& call);
  void connect_and_check();

  ServerAddress server_;
  bool may_connect_ = false;
  bool needs_connection_ = false;
  std::unique_ptr<httplib::ClientImpl> client_;
};

// For a path segment or a query value.
std::string percent_encode(std::string_view text);

}  // namespace promptherd
