// Routes for looking through a campaign and picking results, which stay quick however large it is.
#include "common/base/error.hpp"
#include "common/wire/flags.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/stars.hpp"
#include "server/dashboard/choice_tally.hpp"
#include "server/dashboard/chunk_map.hpp"
#include "server/dashboard/prompt_search.hpp"
#include "server/dashboard/shared_cache.hpp"
#include "server/dashboard/slices.hpp"
#include "server/dashboard/sweep.hpp"
#include "server/dashboard/throughput.hpp"

namespace promptherd::api {
namespace {

constexpr std::size_t max_text_bytes = 10'000;
constexpr std::size_t max_list_bytes = std::size_t{8} << 20U;

Campaign load_campaign_in(Services& services, const Request& request) {
  return services.store.read(load_campaign, campaign_in(request));
}

std::int64_t prompt_index_in(const Request& request, const Campaign& campaign) {
  const std::string& given = request.path.at("index");
  const std::int64_t index = parse_integer(given).value_or(-1);
  if (index < 0 || index >= campaign.counts.total())
    fail(ErrorKind::not_found, "{} has no prompt '{}'. They are numbered from 0.", campaign_label(campaign.id),
         shorten(given, 60));
  return index;
}

PromptSearch search_in(const Request& request, CampaignId id) {
  const bool newest_first = choice_in(request, "order", {"input", "newest"}) == "newest";
  const std::string state = state_in(request);
  if (newest_first && !state.empty() && state != "done")
    refuse("'order=newest' lists results, and a {} prompt has none. Leave out 'order' or 'state'.", state);
  if (request.option("text").size() > max_text_bytes)
    refuse("'text' is longer than {}. Search for a part of it.", format_bytes(max_text_bytes));
  const PageRange paging = range_in(request, newest_first ? newest : 0);
  PromptFilter filter{
      .state = state,
      .text = request.option("text"),
      .flags = wire::flag_named(choice_in(request, "flag", names_of(wire::flag_names, std::identity()))),
      .starred = is_true_in(request, "starred"),
      .choice = request.option("choice"),
      .below = request.integer_option("below", 1, 100).value_or(0)};
  return {id, std::move(filter), newest_first, newest_first, paging.cursor, paging.limit, 600ms};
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
      // It may have moved on since it was found.
      if (!search.filter.state.empty() && result["state"] != search.filter.state) continue;
      bytes += dump_json(result).size();
      page.items.push_back(std::move(result));
    }
    return true;
  });
  return page_response(std::move(page));
}

Response count_prompts(Services& services, const Request& request) {
  PromptSearch search = search_in(request, load_campaign_in(services, request).id);
  search.limit = INT64_MAX;
  search.patience = 300ms;
  const FoundPrompts found = search_prompts(services.store, search);
  return http::json_response(
      {{"count", found.hits.size()}, {"next_cursor", found.next ? Json(std::to_string(*found.next)) : Json()}});
}

Response find_neighbour(Services& services, const Request& request) {
  const Campaign campaign = load_campaign_in(services, request);
  PromptSearch search = search_in(request, campaign.id);
  if (choice_in(request, "side", {"next", "previous"}) == "previous") search.descending = !search.descending;
  const std::int64_t index = prompt_index_in(request, campaign);
  search.limit = 0;  // It then ends at the first hit.
  for (auto cursor = services.store.read(cursor_after, search, index); cursor && !request.client_has_left();) {
    search.cursor = *cursor;
    const FoundPrompts found = search_prompts(services.store, search);
    if (found.beyond) return http::json_response({{"index", *found.beyond}});
    cursor = found.next;
  }
  return http::json_response({{"index", nullptr}});
}

Response show_choices(Services& services, const Request& request) {
  return http::json_response(
      tally_choices(services.store, load_campaign_in(services, request).id, range_in(request, 0).cursor, 150ms));
}

Response show_sweep(Services& services, const Request& request) {
  return http::json_response(services.store.read(view_sweep, campaign_in(request)));
}

Response show_stars(Services& services, const Request& request) {
  const CampaignId id = load_campaign_in(services, request).id;
  return http::json_response({{"indices", services.store.read(list_stars, id, 0, INT64_MAX)}});
}

Response change_star(Services& services, const Request& request) {
  const Campaign campaign = load_campaign_in(services, request);
  const std::int64_t index = prompt_index_in(request, campaign);
  services.store.write([&](Database& db) { set_star(db, campaign.id, index, request.method == "PUT"); });
  return {.status = 204};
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
  const StoredFile file = file_in(services, request);
  return thumbnail_response(services, request, services.result_files.path_of(id, file.index, file.sha256), file.sha256,
                            file.name);
}

}  // namespace

void add_browse_routes(RouteTable& table) {
  const auto filters_and = [](std::vector<std::string> options) {
    options.insert(options.end(), {"state", "text", "flag", "starred", "choice", "below"});
    return options;
  };
  table.add("GET", "/campaigns/{id}/prompts", list_prompts, filters_and({"order", "cursor", "limit"}));
  table.add("GET", "/campaigns/{id}/count", count_prompts, filters_and({"cursor"}));
  table.add("GET", "/campaigns/{id}/prompts/{index}/neighbour", find_neighbour, filters_and({"order", "side"}));
  table.add("GET", "/campaigns/{id}/choices", show_choices, {"cursor"});
  table.add("GET", "/campaigns/{id}/sweep", show_sweep);
  table.add("GET", "/campaigns/{id}/stars", show_stars);
  table.add("PUT", "/campaigns/{id}/stars/{index}", change_star);
  table.add("DELETE", "/campaigns/{id}/stars/{index}", change_star);
  table.add("GET", "/campaigns/{id}/map", show_map);
  table.add("GET", "/campaigns/{id}/throughput", show_throughput);
  table.add("GET", "/campaigns/{id}/thumbnails/{name}", send_thumbnail);
}

}  // namespace promptherd::api
