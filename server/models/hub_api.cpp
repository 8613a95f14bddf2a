#include "server/models/hub_api.hpp"

#include <fmt/format.h>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd::hub {
namespace {

constexpr int max_pages = 1000;  // The Hub puts a thousand files on each.
constexpr std::size_t max_page_bytes = std::size_t{64} << 20U;
constexpr Duration longest_retry_delay = std::chrono::seconds{30};

bool may_pass(const HttpReply& reply) {
  if (!reply.failure.empty()) return reply.mend.empty();
  return reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

// Empty for a folder, and for whatever else cannot be kept in the cache.
std::optional<RemoteFile> read_entry(const Json& entry) {
  const Json* size = find_member(entry, "size");
  if (text_or_empty(entry, "type") != "file" || size == nullptr || !size->is_number_integer()) return std::nullopt;
  const Json* large = find_member(entry, "lfs");
  RemoteFile file{text_or_empty(entry, "path"), size->get<std::int64_t>(),
                  text_or_empty(large ? *large : entry, "oid")};
  if (file.size < 0 || !is_contained_path(file.path)) return std::nullopt;
  if (!is_hex(file.checksum, large ? 64 : 40)) file.checksum.clear();
  return file;
}

}  // namespace

HubApi::HubApi(const ModelName& name, const HubSettings& settings, const Cancellation& cancellation)
    : name_(name), settings_(settings), cancellation_(cancellation), client_(settings, cancellation) {}

Listing HubApi::list() {
  const std::string model =
      settings_.endpoint + (name_.is_dataset ? "/api/datasets/" : "/api/models/") + name_.repository;
  Listing listing;
  listing.commit = text_or_empty(get_page(model + "/revision/" + url_segment(name_.revision)).content, "sha");
  if (!is_commit(listing.commit)) fail_on_nonsense();

  std::string url = model + "/tree/" + listing.commit + "?recursive=true&expand=false";
  for (int count = 1; !url.empty(); ++count) {
    const Page page = get_page(url);
    if (!page.content.is_array() || count > max_pages) fail_on_nonsense();
    for (const Json& entry : page.content) {
      if (const auto file = read_entry(entry)) listing.files.emplace(file->path, *file);
    }
    url = page.next.starts_with('/') ? client_.endpoint_origin() + page.next : page.next;
  }
  return listing;
}

HubApi::Page HubApi::get_page(const std::string& url) {
  for (int failures = 1;; ++failures) {
    std::string body;
    const auto keep = [&](std::int64_t, std::string_view bytes) {
      if (body.append(bytes).size() > max_page_bytes) fail_on_nonsense();
    };
    const HttpReply reply = client_.get({.url = url, .timeout = settings_.lookup_timeout, .sink = keep});
    if (reply.success()) return {try_parse_json(body), reply.next_page};
    wait_or_give_up(reply, failures, fmt::format("the {} '{}'", name_.noun(), name_.text()));
  }
}

void HubApi::download(const std::string& commit, const RemoteFile& file, std::int64_t offset, const BodySink& sink) {
  const std::string subject = fmt::format("{} of '{}'", file.path, name_.text());
  const std::string url = fmt::format("{}/{}{}/resolve/{}/{}", settings_.endpoint, name_.is_dataset ? "datasets/" : "",
                                      name_.repository, commit, replace_all(url_segment(file.path), "%2F", "/"));
  const auto pass_on = [&](std::int64_t position, std::string_view bytes) {
    const std::int64_t end = position + std::ssize(bytes);
    if (end > file.size) {
      fail(ErrorKind::unavailable, "{} is longer than the Hub lists it. Check HF_ENDPOINT and https_proxy.", subject);
    }
    if (end <= offset) return;  // A server that ignores Range repeats what is here already.
    sink(offset, bytes.substr(static_cast<std::size_t>(offset - position)));
    offset = end;
  };
  for (int failures = 0; offset < file.size;) {
    const std::int64_t start = offset;
    HttpReply reply = client_.get({url, settings_.download_timeout, start, pass_on});
    if (offset == file.size) return;
    if (reply.success()) reply.failure = "the file ended early";
    // A large file on a poor line may break any number of times, as long as each try gains something.
    if (offset > start) failures = 0;
    wait_or_give_up(reply, ++failures, subject);
  }
}

void HubApi::wait_or_give_up(const HttpReply& reply, int failures, const std::string& subject) const {
  if (!may_pass(reply) || failures >= settings_.max_attempts) give_up(reply, subject);
  cancellation_.sleep(backoff(failures, settings_.retry_delay, longest_retry_delay));
}

void HubApi::give_up(const HttpReply& reply, const std::string& subject) const {
  if (!reply.failure.empty()) {
    const std::string usual_mend = fmt::format(
        "Check the network and https_proxy and try again, or run '{}' on a host that reaches the Hub and shares {}.",
        name_.pull_command(), settings_.cache.string());
    fail(ErrorKind::unavailable, "cannot get {} from {}: {}. {}", subject, reply.origin, reply.failure,
         reply.mend.empty() ? usual_mend : reply.mend);
  }
  if (reply.error_code == "GatedRepo") refuse_gated();
  if (reply.error_code == "RevisionNotFound") {
    refuse("the {} '{}' has no branch, tag or commit '{}'. Check the text after '@', or leave it out for 'main'.",
           name_.noun(), name_.repository, name_.revision);
  }
  // The Hub does not tell a private model from a missing one, and a mirror gives no reason at all.
  const bool denied = reply.status == 401 || reply.status == 403 || reply.status == 404;
  if (denied && reply.origin == client_.endpoint_origin()) {
    refuse(
        "{} does not have {}, or does not show it to you (status {}). Check the spelling. For a private or gated "
        "{}, get access or accept its licence on its page, and {}",
        reply.origin, subject, reply.status, name_.noun(), token_advice());
  }
  fail(ErrorKind::unavailable, "cannot get {} from {}: it answered with status {}. {}", subject, reply.origin,
       reply.status, reply.status == 407 ? "Check the user and password in the proxy's URL." : "Try again later.");
}

void HubApi::refuse_gated() const {
  refuse("the {2} '{0}' is gated. Accept its licence at https://huggingface.co/{3}{0}, and {1}", name_.repository,
         token_advice(), name_.noun(), name_.is_dataset ? "datasets/" : "");
}

void HubApi::fail_on_nonsense() const {
  fail(ErrorKind::unavailable,
       "{} does not describe '{}' as a Hugging Face Hub would. Check HF_ENDPOINT and any proxy.",
       client_.endpoint_origin(), name_.text());
}

std::string HubApi::token_advice() const {
  return fmt::format("{}. The server reads its environment when it starts, so run 'promptherd stop' after a change.",
                     client_.has_token() ? "check that HF_TOKEN or the saved token is valid and belongs to that account"
                                         : "set HF_TOKEN to a token of that account");
}

}  // namespace promptherd::hub
