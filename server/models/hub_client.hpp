#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/models/cancellation.hpp"
#include "server/models/hub.hpp"

namespace promptherd::hub {

// Takes a piece of a successful reply's body, and the piece's position in the whole resource. It may throw.
using BodySink = std::function<void(std::int64_t position, std::string_view bytes)>;

struct HttpRequest {
  std::string url;
  Duration timeout{};       // Of silence, however long the whole takes.
  std::int64_t offset = 0;  // The first byte wanted. A server may start before it all the same.
  BodySink sink;
};

struct HttpReply {
  long status = 0;
  std::string origin;      // Who answered last, or failed to, without credentials: "https://host:443".
  std::string error_code;  // The Hub's X-Error-Code.
  std::string next_page;   // From the Link header.
  std::string failure;     // Not empty if the transfer broke: why, as a clause.
  std::string mend;        // For a failure that would only happen again: what to do about it, as a sentence.
  std::optional<Duration> retry_after{};  // How long the server asks us to wait.

  bool success() const { return failure.empty() && (status == 200 || status == 206); }
};

// Makes GET requests for one thread, over connections that it keeps. It follows redirects, and shows the token to
// the endpoint's origin alone. Proxies and certificates come from the settings, never from the process's variables.
class HubClient {
 public:
  // Both references outlive the client. Refuses an endpoint that is no URL, and a token that cannot be one.
  HubClient(const HubSettings& settings, const Cancellation& cancellation);

  // Network trouble is in the reply. Throws only on cancellation, and what the sink throws.
  HttpReply get(const HttpRequest& request);

  // After a 401. It goes on with the saved token if that has been renewed meanwhile, and otherwise without one.
  // Returns false if there was no token to blame.
  bool replace_token();
  void drop_token();

  bool has_token() const { return !token_.empty(); }
  bool was_token_rejected() const { return was_token_rejected_; }
  const std::string& endpoint_origin() const { return endpoint_origin_; }

 private:
  const HubSettings& settings_;
  const Cancellation& cancellation_;
  std::string endpoint_origin_;
  std::string token_;
  bool was_token_renewed_ = false;
  bool was_token_rejected_ = false;
  std::shared_ptr<void> multi_;  // libcurl's pool of connections.
};

// Percent-encodes text as one segment of a URL's path.
std::string url_segment(const std::string& text);

}  // namespace promptherd::hub
