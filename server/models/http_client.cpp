#include "server/models/http_client.hpp"

#include <algorithm>
#include <cctype>
#include <exception>
#include <new>
#include <system_error>

#include <curl/curl.h>
#include <fmt/format.h>

#include "common/base/text.hpp"

namespace promptherd::hub {
namespace {

constexpr int max_redirects = 10;

// "scheme://host:port", or nothing if the text is no HTTP or HTTPS URL.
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

std::string find_token(const HubSettings& settings) {
  // The file may belong to whoever owns a shared HF_HOME, so one that cannot be read is no error.
  std::string token(trim(settings.token.empty() ? read_tail(settings.token_file, 65536) : settings.token));
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    refuse("the Hugging Face token in {} has a space or an odd character inside. Copy it there again.",
           settings.token.empty() ? settings.token_file.string() : "HF_TOKEN");
  }
  return token;
}

// The URL in `<URL>; rel="next"`, among other links.
std::string next_link(std::string_view links) {
  for (const std::string& link : split(links, '<')) {
    const auto end = link.find('>');
    if (end != std::string::npos && contains(replace_all(link.substr(end), "\"", ""), "rel=next")) {
      return link.substr(0, end);
    }
  }
  return {};
}

std::string mend_for(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return "Set SSL_CERT_FILE to a file with your site's CA certificates.";
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT: return "Check HF_ENDPOINT and https_proxy.";
    default: return {};
  }
}

// One request and its reply, without the redirects.
class Transfer {
 public:
  Transfer(CURLM* multi, const HttpRequest& request, const std::string& url, const std::string& token,
           const HubSettings& settings)
      : multi_(multi), request_(request), origin_(origin_of(url)) {
    if (!easy_) throw std::bad_alloc();
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "promptherd/" PROMPTHERD_VERSION);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Or giving up would wait for a name lookup that hangs.
    set(CURLOPT_BUFFERSIZE, 512L * 1024);
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_body);
    set(CURLOPT_WRITEDATA, this);
    if (request.offset > 0) set(CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
    if (!token.empty()) {
      headers_.reset(curl_slist_append(nullptr, ("Authorization: Bearer " + token).c_str()));
      set(CURLOPT_HTTPHEADER, headers_.get());
    }
    // Even an empty text keeps libcurl from reading the process's variables.
    set(CURLOPT_PROXY, (origin_.starts_with("https:") ? settings.https_proxy : settings.http_proxy).c_str());
    set(CURLOPT_NOPROXY, settings.no_proxy.c_str());
    if (!settings.ca_file.empty() || !settings.ca_folder.empty()) {
      const char* file = settings.ca_file.empty() ? nullptr : settings.ca_file.c_str();
      const char* folder = settings.ca_folder.empty() ? nullptr : settings.ca_folder.c_str();
      for (const auto option : {CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO}) set(option, file);
      for (const auto option : {CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH}) set(option, folder);
    }
    curl_multi_add_handle(multi_, easy_.get());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_.get()); }

  HttpReply run(const Cancellation& cancellation) {
    const CURLcode result = wait(cancellation);
    if (thrown_) std::rethrow_exception(thrown_);
    HttpReply reply{.status = info<long>(CURLINFO_RESPONSE_CODE),
                    .origin = origin_,
                    .error_code = header("X-Error-Code"),
                    .next_page = next_link(header("Link"))};
    if (result != CURLE_OK) {
      reply.failure = failure_.empty() ? describe(result) : failure_;
      reply.mend = mend_for(result);
    }
    return reply;
  }

  // Empty unless the reply is a redirect.
  std::string redirect() const {
    const char* url = info<char*>(CURLINFO_REDIRECT_URL);
    return url == nullptr ? "" : url;
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  template <class Value>
  Value info(CURLINFO which) const {
    Value value{};
    curl_easy_getinfo(easy_.get(), which, &value);
    return value;
  }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(easy_.get(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
  }

  // libcurl's detailed messages are left out, because they can quote a proxy's password or a signed URL.
  std::string describe(CURLcode code) const {
    if (const auto status = info<long>(CURLINFO_HTTP_CONNECTCODE); status >= 400) {
      return fmt::format("the proxy answered {}", status);
    }
    const auto number = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
    if (code == CURLE_COULDNT_CONNECT && number != 0) return std::generic_category().message(number);
    return curl_easy_strerror(code);
  }

  CURLcode wait(const Cancellation& cancellation) {
    for (;;) {
      cancellation.check();
      int count = 0;
      if (curl_multi_perform(multi_, &count) != CURLM_OK) return CURLE_FAILED_INIT;
      if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) return done->data.result;
      if (elapsed_since(last_heard_) > request_.timeout) {
        failure_ = fmt::format("it was silent for {}", format_duration(request_.timeout));
        return CURLE_OPERATION_TIMEDOUT;
      }
      curl_multi_poll(multi_, nullptr, 0, static_cast<int>(Cancellation::interval.count()), nullptr);
    }
  }

  // Where the body starts in the resource, from "Content-Range: bytes 800-860/861". Negative if that is unreadable.
  std::int64_t body_start() const {
    if (info<long>(CURLINFO_RESPONSE_CODE) == 200) return 0;
    const std::string range = header("Content-Range");
    return parse_integer(trim(replace_all(range.substr(0, range.find('-')), "bytes", ""))).value_or(-1);
  }

  bool take(std::string_view bytes) {
    const auto status = info<long>(CURLINFO_RESPONSE_CODE);
    if (status != 200 && status != 206) return true;
    const std::int64_t start = body_start();
    if (start < 0 || start > request_.offset) {
      failure_ = "it sent another part of the file than was asked for";
      return false;
    }
    request_.sink(start + received_, bytes);
    received_ += std::ssize(bytes);
    last_heard_ = Stopwatch::now();  // After the sink, so that a slow disk is not taken for a silent server.
    return true;
  }

  // An exception must not cross libcurl, so it waits in `thrown_`.
  static std::size_t on_body(const char* bytes, std::size_t, std::size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      if (transfer.take({bytes, count})) return count;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
    }
    return CURL_WRITEFUNC_ERROR;
  }

  CURLM* multi_;
  const HttpRequest& request_;
  std::string origin_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
  Stopwatch::time_point last_heard_ = Stopwatch::now();
  std::int64_t received_ = 0;
  std::string failure_;
  std::exception_ptr thrown_;
};

}  // namespace

HttpClient::HttpClient(const HubSettings& settings, const Cancellation& cancellation)
    : settings_(settings), cancellation_(cancellation), token_(find_token(settings)) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) fail(ErrorKind::unavailable, "libcurl does not start: {}.", curl_easy_strerror(started));
  endpoint_origin_ = origin_of(settings.endpoint);
  if (endpoint_origin_.empty()) refuse("HF_ENDPOINT is not a URL. Write it like https://huggingface.co, or unset it.");
  multi_ = {curl_multi_init(), curl_multi_cleanup};
  if (!multi_) throw std::bad_alloc();
#if CURL_AT_LEAST_VERSION(8, 20, 0)
  curl_multi_setopt(multi_.get(), CURLMOPT_QUICK_EXIT, 1L);  // Here the name lookups belong to the pool.
#endif
}

// Redirects are followed here and not by libcurl, because each step has its own proxy and right to the token.
HttpReply HttpClient::get(const HttpRequest& request) {
  std::string url = request.url;
  for (int step = 0; step <= max_redirects; ++step) {
    const std::string origin = origin_of(url);
    if (origin.empty()) break;
    Transfer transfer(multi_.get(), request, url, origin == endpoint_origin_ ? token_ : "", settings_);
    HttpReply reply = transfer.run(cancellation_);
    url = transfer.redirect();
    if (url.empty() || !reply.failure.empty()) return reply;
  }
  return {.origin = endpoint_origin_, .failure = "its redirects lead to no web page", .mend = "Check HF_ENDPOINT."};
}

std::string url_segment(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = (byte < 128 && std::isalnum(byte)) || c == '-' || c == '.' || c == '_';
    encoded += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace promptherd::hub
