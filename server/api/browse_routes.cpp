// Routes for looking through a campaign, which stay quick however large it is.
#include "common/base/error.hpp"
#include "common/wire/flags.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/replies.hpp"
#include "server/dashboard/chunk_map.hpp"
#include "server/dashboard/prompt_search.hpp"
#include "server/dashboard/shared_cache.hpp"
#include "server/dashboard/slices.hpp"
#include "server/dashboard/throughput.hpp"
#include "server/dashboard/thumbnail.hpp"

namespace promptherd::api {
namespace {

constexpr std::size_t max_text_bytes = 10'000;
constexpr std::size_t max_list_bytes = std::size_t{8} << 20U;

Campaign load_campaign_in(Services& services, const Request& request) {
  return services.store.read(load_campaign, campaign_in(request));
}

PromptSearch search_in(const Request& request, CampaignId id) {
  const bool newest_first = choice_in(request, "order", {"input", "newest"}) == "newest";
  const std::string state = state_in(request);
  if (newest_first && !state.empty() && state != "done")
    refuse("'order=newest' lists results, and a {} prompt has none. Leave out 'order' or 'state'.", state);
  if (request.option("text").size() > max_text_bytes)
    refuse("'text' is longer than {}. Search for a part of it.", format_bytes(max_text_bytes));
  const PageRange paging = range_in(request, newest_first ? newest : 0);
  return {id,
          state,
          request.option("text"),
          newest_first,
          paging.cursor,
          paging.limit,
          600ms,
          wire::flag_named(choice_in(request, "flag", names_of(wire::flag_names, std::identity())))};
}

Response list_prompts(Services& services, const Request& request) {
  const PromptSearch search = search_in(request, load_campaign_in(services, request).id);
  const FoundPrompts found = search_prompts(services.store, search);
  Page page{.next = found.next};
  std::size_t bytes = 0;
  auto hit = found.hits.begin();
  read_in_slices(services.store, [&](Database& db) {
    if (hit == found.hits.end()) return false;
    if (bytes > max_list_bytes) {
      page.next = hit->cursor;
      return false;
    }
    for (Json& result : list_results(db, search.campaign, {}, (hit++)->index, 1).items) {
      if (!search.state.empty() && result["state"] != search.state) continue;  // It has moved on since it was found.
      bytes += dump_json(result).size();
      page.items.push_back(std::move(result));
    }
    return true;
  });
  return page_response(std::move(page));
}

// That of a campaign at work may be a little old. That of one at rest is exact, and is drawn once.
Response shared_chart(Services& services, std::string_view name, const Campaign& campaign, bool at_work,
                      const std::function<Json()>& draw) {
  std::string key = fmt::format("{} {}", name, campaign.id);
  if (!at_work) key += dump_json(view_counts(campaign.counts)) + format_time(campaign.progressed_at);
  const Keep keep = at_work ? Keep::briefly : Keep::for_good;
  return {200, "application/json", *services.dashboard.charts.get(key, keep, [&] { return dump_json(draw()); })};
}

Response show_map(Services& services, const Request& request) {
  const Campaign campaign = load_campaign_in(services, request);
  return shared_chart(services, "map", campaign, campaign.counts.running > 0,
                      [&] { return chunk_map(services.store, campaign.id); });
}

Response show_throughput(Services& services, const Request& request) {
  const Campaign campaign = load_campaign_in(services, request);
  const bool at_work = campaign.wants_work() || campaign.counts.running > 0;
  return shared_chart(services, "throughput", campaign, at_work,
                      [&] { return throughput(services.store, campaign.id, at_work ? wall_clock() : TimePoint()); });
}

Response send_thumbnail(Services& services, const Request& request) {
  const CampaignId id = load_campaign_in(services, request).id;
  const std::string& name = request.path.at("name");
  const StoredFile file = file_in(services, request);
  // Another home may have had this port, and a campaign of the same id, so a browser must ask every time.
  const std::string tag = '"' + file.sha256 + '"';
  const http::Fields headers = {{"ETag", tag}, {"Cache-Control", "private, no-cache"}};
  if (request.header("if-none-match") == tag) return {.status = 304, .headers = headers};
  const auto thumbnail = services.dashboard.thumbnails.get(file.sha256, Keep::for_good, [&] {
    return make_thumbnail(services.result_files.path_of(id, file.index, file.sha256), name);
  });
  return {200, "image/jpeg", *thumbnail, headers};
}

}  // namespace

void add_browse_routes(RouteTable& table) {
  table.add("GET", "/campaigns/{id}/prompts", list_prompts, {"cursor", "limit", "state", "text", "order", "flag"});
  table.add("GET", "/campaigns/{id}/map", show_map);
  table.add("GET", "/campaigns/{id}/throughput", show_throughput);
  table.add("GET", "/campaigns/{id}/thumbnails/{name}", send_thumbnail);
}

}  // namespace promptherd::api
