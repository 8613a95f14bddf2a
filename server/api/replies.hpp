// What several handlers read from a request or put in a reply.
#pragma once

#include <string>
#include <vector>

#include "common/base/json_text.hpp"
#include "server/api/routes.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/export/results.hpp"

namespace promptherd::api {

// From "c3" or "3", with `initial` c. Throws not_found for other text.
std::int64_t read_id(const std::string& text, char initial, std::string_view noun);

inline CampaignId campaign_in(const Request& request) { return read_id(request.path.at("id"), 'c', "campaign"); }

// Empty if it is absent. Refuses a value that is not among `choices`.
std::string choice_in(const Request& request, std::string_view name, const std::vector<std::string>& choices);

inline bool is_true_in(const Request& request, std::string_view name) {
  return choice_in(request, name, {"true", "false"}) == "true";
}

// The option `state`, as that of a prompt or a chunk.
inline std::string state_in(const Request& request) {
  return choice_in(request, "state", {"pending", "running", "done", "failed", "cancelled"});
}

// `start` stands in for an absent cursor.
PageRange range_in(const Request& request, std::int64_t start);

// The start of a list that has the newest first.
inline constexpr std::int64_t newest = INT64_MAX;

// The page of a list that is whole in memory. Its cursors are places in `items`.
Page page_of(const Json& items, const PageRange& paging);

Response page_response(Page page);

// The file as far as it goes now, from `offset`; a negative one counts from the end.
Response file_response(const fs::path& path, std::string content_type, std::int64_t offset = 0);

// The Content-Disposition that has a browser save the reply under that name, whatever the name holds.
std::string attachment(const std::string& name);

// As text, from the request's `offset`. A log that does not exist yet is empty.
Response log_response(const fs::path& path, const Request& request);

// The result file of the route's {id} and {name}. Throws not_found.
StoredFile file_in(Services& services, const Request& request);

// Stores the body, and answers 204 once it is durable.
http::Receiver receive_result_file(Services& services, CampaignId campaign, std::int64_t index,
                                   const std::string& sha256);

// For long work on behalf of the request: throws once the server is stopping or the client has left.
std::function<void()> wanted_check(Services& services, const Request& request);

}  // namespace promptherd::api
