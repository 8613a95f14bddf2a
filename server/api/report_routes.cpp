// Routes that sum a campaign up, forecast it, and compare it with another.
#include "common/base/error.hpp"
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
  return std::make_shared<Comparison>(services.store, campaign_in(request),
                                      read_id(request.path.at("other"), 'c', "campaign"));
}

Response compare(Services& services, const Request& request) {
  const std::int64_t limit = request.integer_option("limit", 0, 1000).value_or(10);
  const auto comparison = comparison_in(services, request);
  Json reply = comparison->summary();
  for (Json& setting : reply["settings"]) {
    // The reply does not call them by the names that are redacted everywhere.
    if (request.read_only && is_listed(setting.at("name"), std::array{"command", "script", "server", "engine_arg"}))
      setting["a"] = setting["b"] = "...";
  }
  Json& pairs = reply["pairs"] = Json::array();
  for (auto place = comparison->find(0, "different"); place && std::ssize(pairs) < limit;
       place = comparison->find(*place + 1, "different"))
    pairs.push_back(comparison->pair_at(*place));
  return http::json_response(reply);
}

Response send_pairs(Services& services, const Request& request) {
  const std::string verdict = choice_in(request, "verdict", comparison_verdicts());
  const auto comparison = comparison_in(services, request);
  return {
      .content_type = "application/x-ndjson; charset=utf-8",
      .stream = [comparison, verdict, is_reader = request.read_only, place = comparison->find(0, verdict)]() mutable {
        std::string piece;
        for (; place && piece.size() < 256'000; place = comparison->find(*place + 1, verdict)) {
          Json pair = comparison->pair_at(*place);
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
}

}  // namespace promptherd::api
