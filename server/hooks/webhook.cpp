#include <memory>
#include <new>

#include <curl/curl.h>
#include <fmt/format.h>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "server/hooks/senders.hpp"
#include "server/models/hub.hpp"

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
void use_site_network(CURL* easy, const std::string& url) {
  const auto site = HubSettings::from(current_environment());
  curl_easy_setopt(easy, CURLOPT_PROXY,
                   (lower_case(url).starts_with("https:") ? site.https_proxy : site.http_proxy).c_str());
  curl_easy_setopt(easy, CURLOPT_NOPROXY,
                   (site.no_proxy == "*" ? site.no_proxy : "localhost,127.0.0.0/8,::1," + site.no_proxy).c_str());
  if (!site.ca_file.empty()) curl_easy_setopt(easy, CURLOPT_CAINFO, site.ca_file.c_str());
  if (!site.ca_folder.empty()) curl_easy_setopt(easy, CURLOPT_CAPATH, site.ca_folder.c_str());
}

}  // namespace

bool is_web_address(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  return (lower_case(url).starts_with("http://") || lower_case(url).starts_with("https://")) &&
         curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) == CURLUE_OK;
}

DeliveryOutcome call_webhook(const Delivery& delivery, const std::atomic<bool>& abandoned) {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(), curl_easy_cleanup);
  if (!easy) throw std::bad_alloc();
  const std::string id_header = "Promptherd-Event-Id: " + delivery.event_id;
  for (const char* header : {"Content-Type: application/json", "Expect:", id_header.c_str()})
    headers.reset(curl_slist_append(headers.release(), header));

  DeliveryOutcome outcome;
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(easy.get(), option, value); };
  set(CURLOPT_URL, delivery.target.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "promptherd/" PROMPTHERD_VERSION);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDS, delivery.payload.c_str());
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(delivery.timeout.count()));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Or giving up would wait for a name lookup that hangs.
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &outcome.output);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, on_progress);
  set(CURLOPT_XFERINFODATA, &abandoned);
  use_site_network(easy.get(), delivery.target);

  const CURLcode result = curl_easy_perform(easy.get());
  long status = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return outcome;
  if (status >= 300) {
    outcome.error =
        fmt::format("the webhook answered {}{}", status, status < 400 ? ", and no redirect is followed" : "");
    outcome.may_pass = status >= 500 || status == 408 || status == 429;
  } else if (result == CURLE_OPERATION_TIMEDOUT) {
    outcome.error = fmt::format("the webhook did not answer within {}", format_duration(delivery.timeout));
  } else {
    // libcurl's detailed messages quote the address.
    outcome.error = fmt::format("the webhook was not reached ({})", curl_easy_strerror(result));
  }
  return outcome;
}

}  // namespace promptherd
