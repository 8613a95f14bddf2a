// Routes that sum a campaign up, forecast it, and compare it with others.
#include "common/base/error.hpp"
#include "server/api/dashboard.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/redaction.hpp"
#include "server/export/comparison.hpp"
#include "server/export/manifest.hpp"
#include "server/metrics/forecast.hpp"
#include "server/submission/request.hpp"

namespace promptherd::api {
namespace {

Response send_report(Services& services, const Request& request) {
  return http::json_response(view_manifest(services.store, campaign_in(request)));
}

Response send_forecast(Services& services, const Request& request) {
  return http::json_response(services.store.read([&](Database& db) {
    const Campaign campaign = load_campaign(db, campaign_in(request));
    return forecast(db, campaign, count_workers(campaign.spec, *services.config.current()));
  }));
}

std::shared_ptr<Comparison> comparison_in(Services& services, const Request& request) {
  return std::make_shared<Comparison>(
      services.store, std::vector{campaign_in(request), read_id(request.path.at("other"), 'c', "campaign")});
}

Json settings_for(const Request& request, const Comparison& comparison) {
  Json settings = comparison.differing_settings();
  for (Json& setting : settings) {
    // The reply does not call them by the names that are redacted everywhere.
    if (request.read_only && is_listed(setting.at("name"), std::array{"command", "script", "server", "engine_arg"}))
      std::ranges::fill(setting["values"], Json("..."));
  }
  return settings;
}

// A row or a setting of two campaigns has `a` and `b` in place of that list.
Json as_pair(Json object, const char* list) {
  Json both = std::move(object[list]);
  object.erase(list);
  object["a"] = std::move(both[0]);
  object["b"] = std::move(both[1]);
  return object;
}

Response compare(Services& services, const Request& request) {
  const std::int64_t limit = request.integer_option("limit", 0, 1000).value_or(10);
  const auto comparison = comparison_in(services, request);
  Json settings = settings_for(request, *comparison);
  for (Json& setting : settings) setting = as_pair(std::move(setting), "values");
  Json pairs = Json::array();
  for (auto place = comparison->find(0, "different"); place && std::ssize(pairs) < limit;
       place = comparison->find(*place + 1, "different"))
    pairs.push_back(as_pair(comparison->row_at(*place), "results"));
  return http::json_response({{"a", campaign_label(campaign_in(request))},
                              {"b", campaign_label(read_id(request.path.at("other"), 'c', "campaign"))},
                              {"aligned_by", comparison->alignment()},
                              {"settings", std::move(settings)},
                              {"counts", comparison->counts()},
                              {"pairs", std::move(pairs)}});
}

// Reading large campaigns takes seconds, so all pages and dashboards share one comparison. While a campaign is at work
// its verdicts may be a little old.
std::shared_ptr<const Comparison> shared_comparison(Services& services, const Request& request) {
  constexpr std::size_t max_campaigns = 8;
  std::vector<CampaignId> ids = {campaign_in(request)};
  for (const std::string& other : split(request.path.at("other"), ',')) ids.push_back(read_id(other, 'c', "campaign"));
  if (ids.size() > max_campaigns)
    refuse("at most {} campaigns can be compared at once. Leave some out.", max_campaigns);
  const std::string alignment = choice_in(request, "align", {"id", "prompt", "index"});
  if (const auto first = request.integer_option("first", 1, 10'000))
    return std::make_shared<Comparison>(services.store, ids, alignment, *first);
  std::string key = alignment;
  Keep keep = Keep::for_good;
  for (const CampaignId id : ids) {
    const Campaign campaign = services.store.read(load_campaign, id);
    key += fmt::format(" {} {}", id, campaign.counts.total());
    if (campaign.wants_work() || campaign.counts.running > 0) {
      keep = Keep::briefly;
    } else {
      key += dump_json(view_counts(campaign.counts)) + format_time(campaign.progressed_at);
    }
  }
  return services.dashboard.comparisons.get(key, keep, [&] { return Comparison(services.store, ids, alignment); });
}

Response list_rows(Services& services, const Request& request) {
  constexpr std::size_t max_rows_bytes = std::size_t{8} << 20U;
  const std::string verdict = choice_in(request, "verdict", {"same", "different", "unfinished", "unmatched"});
  const PageRange paging = range_in(request, 0);
  const auto comparison = shared_comparison(services, request);
  Json rows = Json::array();
  auto place = comparison->find(static_cast<std::size_t>(paging.cursor), verdict);
  for (std::size_t bytes = 0; place && std::ssize(rows) < paging.limit && bytes < max_rows_bytes;
       place = comparison->find(*place + 1, verdict))
    bytes += dump_json(rows.emplace_back(comparison->row_at(*place))).size();
  Json settings = settings_for(request, *comparison);
  return http::json_response({{"items", std::move(rows)},
                              {"next_cursor", place ? Json(std::to_string(*place)) : Json()},
                              {"aligned_by", comparison->alignment()},
                              {"complete", comparison->is_complete()},
                              {"settings", std::move(settings)},
                              {"counts", comparison->counts()}});
}

Response send_pairs(Services& services, const Request& request) {
  const std::string verdict = choice_in(request, "verdict", comparison_verdicts());
  const auto comparison = comparison_in(services, request);
  return {
      .content_type = "application/x-ndjson; charset=utf-8",
      .stream = [comparison, verdict, is_reader = request.read_only, place = comparison->find(0, verdict)]() mutable {
        std::string piece;
        for (; place && piece.size() < 256'000; place = comparison->find(*place + 1, verdict)) {
          Json pair = as_pair(comparison->row_at(*place), "results");
          if (is_reader) redact(pair);
          piece.append(dump_json(pair)).push_back('\n');
        }
        return piece;
      }};
}

}  // namespace

void add_report_routes(RouteTable& table) {
  table.add("GET", "/campaigns/{id}/report", send_report);
  table.add("GET", "/campaigns/{id}/forecast", send_forecast);
  table.add("GET", "/campaigns/{id}/comparisons/{other}", compare, {"limit"});
  table.add("GET", "/campaigns/{id}/comparisons/{other}/pairs", send_pairs, {"verdict"});
  table.add("GET", "/campaigns/{id}/comparisons/{other}/rows", list_rows,
            {"cursor", "limit", "verdict", "align", "first"});
}

}  // namespace promptherd::api
