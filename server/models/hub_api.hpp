#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "common/base/json.hpp"
#include "server/models/hub_client.hpp"
#include "server/models/model_name.hpp"

namespace promptherd::hub {

struct RemoteFile {
  std::string path;
  std::int64_t size = 0;

  // The name of its blob: a large file's SHA-256, or else Git's SHA-1. Either hexadecimal or empty, since the Hub
  // masks it for those who may not read a gated model.
  std::string checksum;
};

// A commit of a repository, with its files by path.
struct Listing {
  std::string commit;
  std::map<std::string, RemoteFile> files;
  bool was_token_rejected = false;  // So it was fetched without one.
};

// Asks the Hub about one model or data set, and words its refusals. Passing trouble is tried again as the settings
// allow, and a token that the Hub rejects is left out. Every call throws an Error: bad_input if the Hub says no, and
// unavailable if it says nothing of use.
class HubApi {
 public:
  // Is told every second why and for how long a request waits for the rate limit, and then gets an empty text.
  using OnWait = std::function<void(const std::string&)>;

  // The references outlive it. Without `on_wait`, it does not wait for the rate limit.
  HubApi(const ModelName& name, const HubSettings& settings, const Cancellation& cancellation, OnWait on_wait = {});

  Listing list();

  // For a listing that another HubApi has fetched, so that a rejected token is not sent again.
  void continue_from(const Listing& listing);

  // Gives the sink the file's bytes from `offset` to its end, each once and in order.
  void download(const std::string& commit, const RemoteFile& file, std::int64_t offset, const BodySink& sink);

  // Says how to get access to a gated model.
  [[noreturn]] void refuse_gated() const;

 private:
  struct Page {
    Json content;
    std::string next;
  };

  // Of one request.
  struct Setbacks {
    int failures = 0;
    int waits = 0;  // For the rate limit, which is no failure.
    Duration waited{};
  };

  Page get_page(const std::string& url);
  void wait_or_give_up(const HttpReply& reply, Setbacks& setbacks, const std::string& subject);
  void wait_for_limit(const HttpReply& reply, Setbacks& setbacks, const std::string& subject) const;
  [[noreturn]] void give_up(const HttpReply& reply, const std::string& subject) const;
  [[noreturn]] void fail_on_nonsense() const;
  std::string token_advice() const;

  const ModelName& name_;
  const HubSettings& settings_;
  const Cancellation& cancellation_;
  OnWait on_wait_;
  HubClient client_;
};

// The first step of a pull. A wait for the rate limit is shown as progress.
Listing list_repository(const ModelName& name, const HubSettings& settings, const PullHooks& hooks);

}  // namespace promptherd::hub
