// What the dashboard's routes keep between requests. docs/dashboard.md is their manual.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "server/api/routes.hpp"
#include "server/dashboard/downloads.hpp"
#include "server/dashboard/one_time_codes.hpp"
#include "server/dashboard/session.hpp"
#include "server/dashboard/shared_cache.hpp"
#include "server/export/comparison.hpp"

namespace promptherd::api {

// How long a link is good, and so how long a server that a command started waits for a browser.
inline constexpr std::chrono::minutes code_lifetime(15);

// The JSON of each thing that /events tells of, by its kind and id.
using Snapshot = std::map<std::pair<std::string, std::string>, std::string>;

struct Dashboard {
  explicit Dashboard(std::string server_url) : url(std::move(server_url)) {}

  std::string url;
  const http::Router* router = nullptr;  // Set before the first request.
  OneTimeCodes<std::string> sign_ins{code_lifetime};
  OneTimeCodes<Response> downloads{1min};
  DownloadOutcomes download_outcomes;
  SharedCache<Comparison> comparisons{3};
  SharedCache<Snapshot> snapshot{2};  // The owner's, and the readers'.
  SharedCache<std::string> charts{256};
  SharedCache<std::string> thumbnails{2000};
};

inline SessionKey session_key(const Services& services) {
  return {services.tokens.current().full, services.dashboard.url};
}

// A new sign-in code, with what is needed to make a link of it: the reply of POST /sessions/codes.
Json invite(Services& services, Role role);

// The thumbnail of a stored file, or 304 if the client has it.
Response thumbnail_response(Services& services, const Request& request, const fs::path& file, const std::string& sha256,
                            const std::string& name);

// What a GET of `target` answers to one of the two tokens. Throws as that route does.
Response get_within(Services& services, std::string target, bool read_only);

}  // namespace promptherd::api
