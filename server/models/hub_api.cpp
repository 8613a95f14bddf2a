#include "server/models/hub_api.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "common/base/json_text.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "common/system/log.hpp"

namespace promptherd::hub {
namespace {

constexpr int max_pages = 1000;  // The Hub puts a thousand files on each.
constexpr std::size_t max_page_bytes = std::size_t{64} << 20U;
constexpr Duration longest_retry_delay = std::chrono::seconds{30};

bool may_pass(const HttpReply& reply) {
  if (!reply.failure.empty()) return reply.mend.empty();
  return reply.status == 408 || reply.status == 429 || reply.status >= 500;
}

bool asks_to_wait(const HttpReply& reply) { return reply.status == 429 || (reply.status == 503 && reply.retry_after); }

const char* cause_of_wait(const HttpReply& reply) {
  return reply.status == 429 ? "the Hub's rate limit is reached" : "the Hub is unavailable";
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

HubApi::HubApi(const ModelName& name, const HubSettings& settings, const Cancellation& cancellation, OnWait on_wait)
    : name_(name),
      settings_(settings),
      cancellation_(cancellation),
      on_wait_(std::move(on_wait)),
      client_(settings, cancellation) {}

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
  listing.was_token_rejected = client_.was_token_rejected();
  return listing;
}

void HubApi::continue_from(const Listing& listing) {
  if (listing.was_token_rejected) client_.drop_token();
}

HubApi::Page HubApi::get_page(const std::string& url) {
  for (Setbacks setbacks;;) {
    std::string body;
    const auto keep = [&](std::int64_t, std::string_view bytes) {
      if (body.append(bytes).size() > max_page_bytes) fail_on_nonsense();
    };
    const HttpReply reply = client_.get({.url = url, .timeout = settings_.lookup_timeout, .sink = keep});
    if (reply.success()) return {try_parse_json(body), reply.next_page};
    wait_or_give_up(reply, setbacks, fmt::format("the {} '{}'", name_.noun(), name_.text()));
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
  for (Setbacks setbacks; offset < file.size;) {
    const std::int64_t start = offset;
    HttpReply reply = client_.get({url, settings_.download_timeout, start, pass_on});
    if (offset == file.size) return;
    if (reply.success()) reply.failure = "the file ended early";
    // A large file on a poor line may break any number of times, as long as each try gains something.
    if (offset > start) setbacks = {};
    wait_or_give_up(reply, setbacks, subject);
  }
}

void HubApi::wait_or_give_up(const HttpReply& reply, Setbacks& setbacks, const std::string& subject) {
  // The Hub answers an expired token with 401 even where it needs none.
  if (reply.status == 401 && reply.origin == client_.endpoint_origin() && client_.replace_token()) {
    if (client_.was_token_rejected())
      log::warn("trying to get {} without a token. If you need one, {}", subject, token_advice());
    return;
  }
  if (asks_to_wait(reply) && on_wait_) {
    wait_for_limit(reply, setbacks, subject);
    return;
  }
  const bool is_too_early = asks_to_wait(reply) && reply.retry_after > 0s;
  if (!may_pass(reply) || is_too_early || ++setbacks.failures >= settings_.max_attempts) give_up(reply, subject);
  cancellation_.sleep(backoff(setbacks.failures, settings_.retry_delay, longest_retry_delay));
}

void HubApi::wait_for_limit(const HttpReply& reply, Setbacks& setbacks, const std::string& subject) const {
  const Duration least = backoff(++setbacks.waits, std::max<Duration>(settings_.retry_delay, 1ms), longest_retry_delay);
  // The headers count whole seconds, and may have rounded down.
  const Duration delay = reply.retry_after ? std::max<Duration>(*reply.retry_after + 1s, least) : least;
  setbacks.waited += delay;
  if (setbacks.waited > settings_.rate_limit_patience) give_up(reply, subject);
  log::info("waiting {} for {}: {}", format_duration(delay), subject, cause_of_wait(reply));
  for (Duration left = delay; left > 0s; left -= 1s) {
    on_wait_(fmt::format("{}, so the download resumes in {}", cause_of_wait(reply),
                         format_duration(std::max<Duration>(left, 1s))));
    cancellation_.sleep(std::min<Duration>(left, 1s));
  }
  on_wait_("");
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
    if (client_.was_token_rejected()) {
      refuse("cannot get {} from {} without a valid token. If it is public, check the spelling. Otherwise {}", subject,
             reply.origin, token_advice());
    }
    refuse(
        "{} does not have {}, or does not show it to you (status {}). Check the spelling. For a private or gated "
        "{}, get access or accept its licence on its page, and {}",
        reply.origin, subject, reply.status, name_.noun(), token_advice());
  }
  if (asks_to_wait(reply)) {
    fail(ErrorKind::unavailable, "cannot get {} from {}: {} (status {}). Try again {}.{}", subject, reply.origin,
         cause_of_wait(reply), reply.status,
         reply.retry_after ? "in " + format_duration(std::max<Duration>(*reply.retry_after, 1s)) : "later",
         reply.status != 429 || client_.has_token() ? ""
                                                    : " Without a valid token, all users of this host share one limit; "
                                                      "'hf auth login --force' gives you your own.");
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
  constexpr std::string_view restart =
      "The server reads its environment when it starts, so run 'promptherd stop' after a change.";
  if (client_.was_token_rejected() && settings_.token.empty()) {
    return fmt::format("run 'hf auth login --force': the Hub rejects the token in {}, which may have expired.",
                       settings_.token_file.string());
  }
  if (client_.was_token_rejected()) {
    return fmt::format(
        "replace HF_TOKEN, or unset it and run 'hf auth login': the Hub rejects its token, which may have expired. {}",
        restart);
  }
  return fmt::format("{}. {}",
                     client_.has_token() ? "check that HF_TOKEN or the saved token is valid and belongs to that account"
                                         : "run 'hf auth login' or set HF_TOKEN to a token of that account",
                     restart);
}

Listing list_repository(const ModelName& name, const HubSettings& settings, const PullHooks& hooks) {
  const Cancellation cancellation(hooks.cancelled);
  HubApi::OnWait on_wait;
  if (hooks.on_progress) on_wait = [&](const std::string& waiting) { hooks.on_progress({.waiting = waiting}); };
  return HubApi(name, settings, cancellation, on_wait).list();
}

}  // namespace promptherd::hub
