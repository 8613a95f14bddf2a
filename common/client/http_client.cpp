#include "common/client/http_client.hpp"

#include <algorithm>
#include <exception>
#include <optional>

#include <fcntl.h>
#include <httplib.h>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"
#include "common/wire/fingerprint.hpp"
#include "common/wire/status.hpp"

namespace promptherd {
namespace {

[[noreturn]] void fail_with(int status, const std::string& body, const std::string& url) {
  const auto* known = std::ranges::find(error_statuses, status, &ErrorStatus::status);
  const ErrorKind kind = known == error_statuses.end() ? ErrorKind::unavailable : known->kind;
  const Json problem = try_parse_json(body);
  const Json* detail = find_member(problem, "detail");
  if (detail != nullptr && detail->is_string()) throw Error(kind, detail->get<std::string>());
  throw Unreachable(fmt::format("{} answered with status {}, and not as promptherd would", url, status));
}

}  // namespace

HttpClient::HttpClient(const std::string& url, const std::string& token, const std::string& fingerprint)
    : url_(url.substr(0, url.find_last_not_of('/') + 1)) {
  const std::string scheme = fingerprint.empty() ? "http://" : "https://";
  if (!url_.starts_with(scheme) || contains(url_.substr(scheme.size()), "/")) {
    refuse("'{}' is not a server's address. It should look like http://127.0.0.1:8765.", url);
  }
  client_ = std::make_unique<httplib::Client>(url_);
  // The pin decides alone, before a byte of the request is sent. No authority and no host name counts.
  client_->enable_server_certificate_verification(false);
  client_->set_session_verifier([fingerprint](httplib::tls::session_t session) {
    return wire::fingerprint_of(SSL_get0_peer_certificate(static_cast<const SSL*>(session))) == fingerprint
               ? httplib::SSLVerifierResponse::CertificateAccepted
               : httplib::SSLVerifierResponse::CertificateRejected;
  });
  client_->set_bearer_token_auth(token);
  client_->set_keep_alive(true);
  client_->set_tcp_nodelay(true);
  client_->set_path_encode(false);
  client_->set_connection_timeout(std::chrono::seconds(5));
  client_->set_payload_max_length(std::numeric_limits<std::size_t>::max());
}

HttpClient::~HttpClient() = default;

std::string HttpClient::send(const HttpCall& call) {
  httplib::Request request;
  request.method = call.method;
  request.path = call.target;
  request.headers.insert(call.headers.begin(), call.headers.end());
  request.body = call.body;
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
  if (result.error() == httplib::Error::SSLServerVerification)
    throw Unreachable(url_ + ": its certificate is not our server's");
  if (!result) throw Unreachable(fmt::format("{}: {}", url_, lower_case(httplib::to_string(result.error()))));
  if (result->status >= 300) fail_with(result->status, body, url_);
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
