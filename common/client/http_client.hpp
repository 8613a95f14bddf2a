// How the command line and the worker call the server. This is the one place that includes cpp-httplib.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/base/clock.hpp"
#include "common/base/files.hpp"

namespace httplib {
class Client;
}

namespace promptherd {

struct HttpCall {
  std::string method = "GET";
  std::string target;
  std::string body{};    // JSON.
  fs::path body_file{};  // Streamed in place of `body`.
  std::map<std::string, std::string> headers{};
  std::function<void(std::string_view)> on_data{};  // Takes a successful reply in pieces, in place of the result.
  Duration patience = std::chrono::minutes(2);      // The longest silence to wait out.
};

// No whole reply came, so the request may or may not have been carried out.
class Unreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// One connection that is kept open. It ignores proxy variables. One thread calls; any may interrupt.
class HttpClient {
 public:
  // With `fingerprint`, the SHA-256 of the one certificate to accept, the address is https.
  HttpClient(const std::string& url, const std::string& token, const std::string& fingerprint = "");
  ~HttpClient();

  // Returns the reply's body. Throws Unreachable, or an Error with the server's own message.
  std::string send(const HttpCall& call);

  // Makes a send() in progress throw Unreachable.
  void interrupt();

 private:
  std::string url_;
  std::unique_ptr<httplib::Client> client_;
};

// For a path segment or a query value.
std::string percent_encode(std::string_view text);

}  // namespace promptherd
