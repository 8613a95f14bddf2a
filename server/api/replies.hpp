// What several handlers read from a request or put in a reply.
#pragma once

#include <string>
#include <vector>

#include "server/api/routes.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/export/results.hpp"

namespace promptherd::api {

// From "c3" or "3", with `initial` c. Throws not_found for other text.
std::int64_t read_id(const std::string& text, char initial, std::string_view noun);

inline CampaignId campaign_in(const http::Request& request) { return read_id(request.path.at("id"), 'c', "campaign"); }

// Empty if it is absent. Refuses a value that is not among `choices`.
std::string choice_in(const http::Request& request, std::string_view name, const std::vector<std::string>& choices);

struct Paging {
  // `start` stands in for an absent cursor.
  Paging(const http::Request& request, std::int64_t start);

  std::int64_t cursor;
  std::int64_t limit;
};

// The start of a list that has the newest first.
inline constexpr std::int64_t newest = INT64_MAX;

// Fills a page from rows that start at the cursor, and whose column `key` is their place. `view` may return null to
// leave a row out.
Page fill_page(Rows& rows, std::string_view key, std::int64_t limit, const std::function<Json(const Rows&)>& view);

http::Response page_response(Page page);

// The file as far as it goes now, from `offset`; a negative one counts from the end.
http::Response file_response(const fs::path& path, std::string content_type, std::int64_t offset = 0);

// As text, from the request's `offset`. A log that does not exist yet is empty.
http::Response log_response(const fs::path& path, const http::Request& request);

inline Json text_or_json_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json view_counts(const Counts& counts);
Json view_campaign(Services& services, Database& db, const Campaign& campaign);
http::Response campaign_response(Services& services, CampaignId id, int status = 200);

// After a person has given the campaign work: its pools get a fresh chance, and the fleet and idle workers hear of it.
void announce_work(Services& services, CampaignId id);

}  // namespace promptherd::api
