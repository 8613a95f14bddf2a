#include "server/models/hub_client.hpp"

#include <algorithm>
#include <exception>
#include <new>
#include <utility>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "server/models/curl_handle.hpp"
#include "server/models/retry_after.hpp"

namespace promptherd::hub {
namespace {

constexpr int max_redirects = 10;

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
      : multi_(multi), request_(request), origin_(origin_of(url)), curl_(url, settings) {
    curl_.set(CURLOPT_BUFFERSIZE, 512L * 1024);
    curl_.set(CURLOPT_WRITEFUNCTION, &Transfer::on_body);
    curl_.set(CURLOPT_WRITEDATA, this);
    if (request.offset > 0) curl_.set(CURLOPT_RANGE, fmt::format("{}-", request.offset).c_str());
    if (!token.empty()) curl_.add_header("Authorization: Bearer " + token);
    curl_multi_add_handle(multi_, curl_.get());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, curl_.get()); }

  HttpReply run(const Cancellation& cancellation) {
    const CURLcode result = wait(cancellation);
    if (thrown_) std::rethrow_exception(thrown_);
    HttpReply reply{.status = curl_.status(),
                    .origin = origin_,
                    .error_code = curl_.header("X-Error-Code"),
                    .next_page = next_link(curl_.header("Link"))};
    reply.retry_after = read_retry_after(curl_.header("RateLimit"), curl_.header("Retry-After"), wall_clock());
    if (result != CURLE_OK) {
      reply.failure = failure_.empty() ? curl_.describe(result) : failure_;
      reply.mend = mend_for(result);
    }
    return reply;
  }

  // Empty unless the reply is a redirect.
  std::string redirect() const {
    const char* url = curl_.info<char*>(CURLINFO_REDIRECT_URL);
    return url == nullptr ? "" : url;
  }

 private:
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
    if (curl_.status() == 200) return 0;
    const std::string range = curl_.header("Content-Range");
    return parse_integer(trim(replace_all(range.substr(0, range.find('-')), "bytes", ""))).value_or(-1);
  }

  bool take(std::string_view bytes) {
    const auto status = curl_.status();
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
  CurlHandle curl_;
  Stopwatch::time_point last_heard_ = Stopwatch::now();
  std::int64_t received_ = 0;
  std::string failure_;
  std::exception_ptr thrown_;
};

}  // namespace

HubClient::HubClient(const HubSettings& settings, const Cancellation& cancellation)
    : settings_(settings), cancellation_(cancellation), token_(find_token(settings)) {
  start_curl();
  endpoint_origin_ = origin_of(settings.endpoint);
  if (endpoint_origin_.empty()) refuse("HF_ENDPOINT is not a URL. Write it like https://huggingface.co, or unset it.");
  multi_ = {curl_multi_init(), curl_multi_cleanup};
  if (!multi_) throw std::bad_alloc();
#if CURL_AT_LEAST_VERSION(8, 20, 0)
  curl_multi_setopt(multi_.get(), CURLMOPT_QUICK_EXIT, 1L);  // Here the name lookups belong to the pool.
#endif
}

// Redirects are followed here and not by libcurl, because each step has its own proxy and right to the token.
HttpReply HubClient::get(const HttpRequest& request) {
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

bool HubClient::replace_token() {
  if (token_.empty()) return false;
  std::string saved = find_token(settings_);
  if (saved != token_ && !saved.empty() && !std::exchange(was_token_renewed_, true)) {
    token_ = std::move(saved);
  } else {
    drop_token();
  }
  return true;
}

void HubClient::drop_token() {
  token_.clear();
  was_token_rejected_ = true;
}

std::string url_segment(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

}  // namespace promptherd::hub
