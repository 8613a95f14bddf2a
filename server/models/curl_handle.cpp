#include "server/models/curl_handle.hpp"

#include <new>
#include <system_error>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {

void start_curl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) fail(ErrorKind::unavailable, "libcurl does not start: {}.", curl_easy_strerror(started));
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return lower_case(text == nullptr ? "" : text);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return {};
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

CurlHandle::CurlHandle(const std::string& url, const HubSettings& site) {
  start_curl();
  easy_.reset(curl_easy_init());
  if (!easy_) throw std::bad_alloc();
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_USERAGENT, "promptherd/" PROMPTHERD_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Or giving up would wait for a name lookup that hangs.
  // Even an empty text keeps libcurl from reading the process's variables.
  set(CURLOPT_PROXY, (origin_of(url).starts_with("https:") ? site.https_proxy : site.http_proxy).c_str());
  set(CURLOPT_NOPROXY, site.no_proxy.c_str());
  if (site.ca_file.empty() && site.ca_folder.empty()) return;
  const char* file = site.ca_file.empty() ? nullptr : site.ca_file.c_str();
  const char* folder = site.ca_folder.empty() ? nullptr : site.ca_folder.c_str();
  for (const auto option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) set(option, file);
  for (const auto option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) set(option, folder);
}

void CurlHandle::add_header(const std::string& line) {
  headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  if (!headers_) throw std::bad_alloc();
  set(CURLOPT_HTTPHEADER, headers_.get());
}

std::string CurlHandle::header(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
}

std::string CurlHandle::describe(CURLcode code) const {
  if (const auto answer = info<long>(CURLINFO_HTTP_CONNECTCODE); answer >= 400) {
    return fmt::format("the proxy answered {}", answer);
  }
  const auto number = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
  if (code == CURLE_COULDNT_CONNECT && number != 0) return std::generic_category().message(number);
  return curl_easy_strerror(code);
}

}  // namespace promptherd
