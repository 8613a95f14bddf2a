#pragma once

#include <cstdint>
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
};

// Asks the Hub about one model or data set, and words its refusals. Passing trouble is tried again as the settings
// allow. Every call throws an Error: bad_input if the Hub says no, and unavailable if it says nothing of use.
class HubApi {
 public:
  // The references outlive it.
  HubApi(const ModelName& name, const HubSettings& settings, const Cancellation& cancellation);

  Listing list();

  // Gives the sink the file's bytes from `offset` to its end, each once and in order.
  void download(const std::string& commit, const RemoteFile& file, std::int64_t offset, const BodySink& sink);

  // Says how to get access to a gated model.
  [[noreturn]] void refuse_gated() const;

 private:
  struct Page {
    Json content;
    std::string next;
  };

  Page get_page(const std::string& url);
  void wait_or_give_up(const HttpReply& reply, int failures, const std::string& subject) const;
  [[noreturn]] void give_up(const HttpReply& reply, const std::string& subject) const;
  [[noreturn]] void fail_on_nonsense() const;
  std::string token_advice() const;

  const ModelName& name_;
  const HubSettings& settings_;
  const Cancellation& cancellation_;
  HubClient client_;
};

}  // namespace promptherd::hub
