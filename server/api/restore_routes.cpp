// Routes by which exported results come back to a campaign.
#include "common/base/error.hpp"
#include "server/api/replies.hpp"
#include "server/campaigns/restore.hpp"

namespace promptherd::api {
namespace {

Response restore_results(Services& services, const Request& request) {
  const CampaignId id = campaign_in(request);
  const Json body = request.json({"results"});
  const Json* lines = find_member(body, "results");
  if (lines == nullptr || !lines->is_array() || lines->size() > 1000)
    refuse("'results' must be a list of at most 1,000 results.");
  std::vector<ExportedResult> results;
  for (const Json& line : *lines) results.push_back(ExportedResult::from(line, id));
  services.store.read([&](Database& db) {
    load_campaign(db, id);
    std::erase_if(results, [&](const ExportedResult& result) { return !is_wanted(db, result); });
  });
  Json missing = Json::array();
  std::erase_if(results, [&](const ExportedResult& result) {
    const std::size_t before = missing.size();
    for (const wire::ResultFile& file : result.report.result.files) {
      if (!services.result_files.has(id, result.report.index, file))
        missing.push_back({{"index", result.report.index},
                           {"name", exported_name(result.report.index, file.name)},
                           {"sha256", file.sha256}});
    }
    return missing.size() > before;
  });
  const auto restored = services.store.write([&](Database& db) {
    return std::ranges::count_if(
        results, [&](const ExportedResult& result) { return restore_result(db, result, wall_clock()); });
  });
  services.changes.raise();
  return http::json_response({{"restored", restored}, {"missing_files", missing}});
}

http::Receiver restore_file(Services& services, const Request& request) {
  const Campaign campaign = services.store.read(load_campaign, campaign_in(request));
  const std::int64_t index = parse_integer(request.path.at("index")).value_or(-1);
  if (index < 0 || index >= campaign.counts.total())
    fail(ErrorKind::not_found, "{} has no prompt '{}'.", campaign_label(campaign.id),
         shorten(request.path.at("index"), 60));
  return receive_result_file(services, campaign.id, index, request.path.at("sha256"));
}

}  // namespace

void add_restore_routes(RouteTable& table) {
  table.add("POST", "/campaigns/{id}/results", restore_results);
  table.add("PUT", "/campaigns/{id}/prompts/{index}/files/{sha256}", restore_file);
}

}  // namespace promptherd::api
