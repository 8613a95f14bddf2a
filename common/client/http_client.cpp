#include "common/client/http_client.hpp"

#include <algorithm>
#include <exception>
#include <optional>

#include <fcntl.h>
#include <httplib.h>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/wire/address.hpp"
#include "common/wire/campaign_fields.hpp"
#include "common/wire/fingerprint.hpp"
#include "common/wire/proof.hpp"
#include "common/wire/status.hpp"

namespace promptherd {
namespace {

[[noreturn]] void fail_with(int status, const std::string& body, const std::string& url) {
  const auto* known = std::ranges::find(error_statuses, status, &ErrorStatus::status);
  const ErrorKind kind = known == error_statuses.end() ? ErrorKind::unavailable : known->kind;
  const Json problem = try_parse_json(body);
  if (const Json* parts = find_member(problem, "parts")) {
    throw Error(kind, join_parts(*parts, word_as_flag),
                {text_or_empty(problem, "code"), text_or_empty(problem, "field")});
  }
  throw Unreachable(fmt::format("{} answered with status {}, and not as promptherd would", url, status));
}

// The library connects again by itself whenever it must. This one asks first.
class PlainClient : public httplib::ClientImpl {
 public:
  PlainClient(const std::string& host, int port, std::function<bool()> may_connect)
      : ClientImpl(host, port), may_connect_(std::move(may_connect)) {}

 protected:
  bool create_and_connect_socket(Socket& socket, httplib::Error& error) override {
    if (may_connect_()) return ClientImpl::create_and_connect_socket(socket, error);
    error = httplib::Error::Connection;
    return false;
  }

 private:
  std::function<bool()> may_connect_;
};

std::unique_ptr<httplib::ClientImpl> pinned_client(const std::string& host, int port, const ServerAddress& server) {
  auto client = std::make_unique<httplib::SSLClient>(host, port, server.home_key.string(), server.home_key.string());
  if (!client->is_valid()) refuse("cannot read the server's certificate, {}.", server.home_key.string());
  // The pin decides alone, before a byte of the request is sent. No authority and no host name counts.
  client->enable_server_certificate_verification(false);
  client->set_session_verifier([fingerprint = server.fingerprint](httplib::tls::session_t session) {
    return wire::fingerprint_of(SSL_get0_peer_certificate(static_cast<const SSL*>(session))) == fingerprint
               ? httplib::SSLVerifierResponse::CertificateAccepted
               : httplib::SSLVerifierResponse::CertificateRejected;
  });
  return client;
}

[[noreturn]] void fail_to_reach(const std::string& url, httplib::Error error) {
  if (error == httplib::Error::SSLServerVerification) throw Unreachable(url + ": its certificate is not our server's");
  throw Unreachable(fmt::format("{}: {}", url, lower_case(httplib::to_string(error))));
}

}  // namespace

HttpClient::HttpClient(ServerAddress server) : server_(std::move(server)) {
  server_.url.erase(server_.url.find_last_not_of('/') + 1);
  const bool is_plain = server_.fingerprint.empty();
  const auto place = parse_host_and_port(server_.url, is_plain ? 80 : 443);
  if (!server_.url.starts_with(is_plain ? "http://" : "https://") || !place)
    refuse("'{}' is not a server's address. It should look like http://127.0.0.1:8765.", server_.url);
  const auto may_connect = [this] {
    needs_connection_ = !may_connect_;
    return may_connect_;
  };
  client_ = is_plain ? std::make_unique<PlainClient>(place->host, place->port, may_connect)
                     : pinned_client(place->host, place->port, server_);
  client_->set_keep_alive(true);
  client_->set_tcp_nodelay(true);
  client_->set_path_encode(false);
  client_->set_connection_timeout(5s);
  client_->set_payload_max_length(std::numeric_limits<std::size_t>::max());
}

HttpClient::~HttpClient() = default;

std::string HttpClient::send(const HttpCall& call) {
  if (auto reply = send_if_connected(call)) return std::move(*reply);
  connect_and_check();
  if (auto reply = send_if_connected(call)) return std::move(*reply);
  throw Unreachable(server_.url + ": it closed the connection");
}

void HttpClient::connect_and_check() {
  const std::string key = sha256(server_.token);
  const std::string challenge = random_hex(16);
  std::string body;
  may_connect_ = true;
  client_->set_max_timeout(30s);
  const httplib::Result result =
      client_->Get(fmt::format("{}?key_id={}&challenge={}", wire::proof_path, wire::key_id_of(key), challenge),
                   [&](const char* data, std::size_t size) { return body.append(data, size).size() < 4096; });
  client_->set_max_timeout(0);
  may_connect_ = false;
  if (result && same_secret(text_or_empty(try_parse_json(body), "proof"), wire::proof_for(key, challenge))) return;
  client_->stop();
  if (!result) fail_to_reach(server_.url, result.error());
  throw UnknownPeer(server_.url + ": what listens there did not prove that it has the token");
}

// Empty if nothing was sent, because that needs a new plain connection.
std::optional<std::string> HttpClient::send_if_connected(const HttpCall& call) {
  needs_connection_ = false;
  httplib::Request request;
  request.method = call.method;
  request.path = call.target;
  request.headers.insert(call.headers.begin(), call.headers.end());
  request.body = call.body;
  request.set_header("Authorization", "Bearer " + server_.token);
  if (!request.has_header("Content-Type"))
    request.set_header("Content-Type", call.body_file.empty() ? "application/json" : "application/octet-stream");

  // The library's frames are not written for exceptions, so ours wait here until it returns.
  std::exception_ptr failure;
  const auto guarded = [&](const auto& action) {
    try {
      return action();
    } catch (...) {
      failure = std::current_exception();
      return false;
    }
  };

  std::optional<File> file;
  if (!call.body_file.empty()) {
    request.content_length_ = static_cast<std::size_t>(file.emplace(call.body_file, O_RDONLY).size());
    request.content_provider_ = [&](std::size_t, std::size_t left, httplib::DataSink& sink) {
      return guarded([&] {
        const std::string piece = file->read(std::min(left, std::size_t{256} << 10U));
        if (piece.empty()) refuse("{} changed while it was being sent.", call.body_file.string());
        return sink.write(piece.data(), piece.size());
      });
    };
  }

  int status = 0;
  std::string body;
  request.response_handler = [&](const httplib::Response& response) {
    status = response.status;
    return true;
  };
  request.content_receiver = [&](const char* data, std::size_t size, std::size_t, std::size_t) {
    return guarded([&] {
      if (call.on_data && status < 300) {
        call.on_data({data, size});
      } else {
        body.append(data, size);
      }
      return true;
    });
  };

  client_->set_read_timeout(call.patience);
  client_->set_write_timeout(call.patience);
  const httplib::Result result = client_->send(request);
  if (failure) std::rethrow_exception(failure);
  if (needs_connection_) return std::nullopt;
  if (!result) fail_to_reach(server_.url, result.error());
  if (result->status >= 300) fail_with(result->status, body, server_.url);
  return body;
}

void HttpClient::interrupt() { client_->stop(); }

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    encoded +=
        std::isalnum(byte) != 0 || c == '-' || c == '_' || c == '.' ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace promptherd
