#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "server/hooks/senders.hpp"
#include "server/models/curl_handle.hpp"

namespace promptherd {
namespace {

std::size_t on_body(const char* bytes, std::size_t /*size*/, std::size_t count, void* tail) {
  keep_tail(*static_cast<std::string*>(tail), {bytes, count});
  return count;
}

int on_progress(void* abandoned, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return *static_cast<const std::atomic<bool>*>(abandoned) ? 1 : 0;
}

// The proxies and certificates that serve the Hub. No proxy can reach our loopback.
HubSettings site_network() {
  HubSettings site = HubSettings::from(current_environment());
  if (site.no_proxy != "*") site.no_proxy.insert(0, "localhost,127.0.0.0/8,::1,");
  return site;
}

}  // namespace

bool is_web_address(const std::string& url) { return contains(url, "://") && !origin_of(url).empty(); }

DeliveryOutcome call_webhook(const Delivery& delivery, const std::atomic<bool>& abandoned) {
  DeliveryOutcome outcome;
  CurlHandle curl(delivery.target, site_network());
  curl.add_header("Content-Type: application/json");
  curl.add_header("Expect:");
  curl.add_header("Promptherd-Event-Id: " + delivery.event_id);
  curl.set(CURLOPT_POSTFIELDS, delivery.payload.c_str());
  curl.set(CURLOPT_TIMEOUT_MS, static_cast<long>(delivery.timeout.count()));
  curl.set(CURLOPT_WRITEFUNCTION, on_body);
  curl.set(CURLOPT_WRITEDATA, &outcome.output);
  curl.set(CURLOPT_NOPROGRESS, 0L);
  curl.set(CURLOPT_XFERINFOFUNCTION, on_progress);
  curl.set(CURLOPT_XFERINFODATA, &abandoned);

  const CURLcode result = curl_easy_perform(curl.get());
  const long status = curl.status();
  if (status / 100 == 2) return outcome;
  if (status >= 300) {
    outcome.error =
        fmt::format("the webhook answered {}{}", status, status < 400 ? ", and no redirect is followed" : "");
    outcome.may_pass = status >= 500 || status == 408 || status == 429;
  } else if (result == CURLE_OPERATION_TIMEDOUT) {
    outcome.error = fmt::format("the webhook did not answer within {}", format_duration(delivery.timeout));
  } else {
    outcome.error = fmt::format("the webhook was not reached ({})", curl.describe(result));
  }
  return outcome;
}

}  // namespace promptherd
