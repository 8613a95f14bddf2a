// What the Hub's client and the webhooks share of libcurl.
#pragma once

#include <memory>
#include <string>

#include <curl/curl.h>

#include "server/models/hub.hpp"

namespace promptherd {

// Starts libcurl, the first time. Throws unavailable if it does not start.
void start_curl();

// "scheme://host:port", or nothing if the text is no HTTP or HTTPS URL.
std::string origin_of(const std::string& url);

// One request, for one thread. It follows no redirect.
class CurlHandle {
 public:
  // Proxies and certificates come from `site`, never from the process's variables.
  CurlHandle(const std::string& url, const HubSettings& site);

  CURL* get() const { return easy_.get(); }

  // "Name: value".
  void add_header(const std::string& line);

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(get(), option, value);
  }

  template <class Value>
  Value info(CURLINFO which) const {
    Value value{};
    curl_easy_getinfo(get(), which, &value);
    return value;
  }

  // Of the reply. Each is 0 or empty while there is none.
  long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }
  std::string header(const char* name) const;

  // Why the transfer failed, as a clause. libcurl's detailed messages are left out, because they can quote a proxy's
  // password or a secret URL.
  std::string describe(CURLcode code) const;

 private:
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{nullptr, curl_easy_cleanup};
};

}  // namespace promptherd
