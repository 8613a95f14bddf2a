#include "server/metrics/expenses.hpp"

#include "common/base/text.hpp"
#include "server/campaigns/allocation.hpp"
#include "server/metrics/views.hpp"

namespace promptherd {
namespace {

void add_once(Json& list, const Json& item) {
  if (!item.is_null() && !is_listed(item, list)) list.push_back(item);
}

void add_figure(Json& sum, const Json& more) {
  if (more.is_number()) sum = (sum.is_number() ? sum.get<double>() : 0) + more.get<double>();
}

void add_expenses(Json& sum, const Json& more) {
  for (const char* figure : {"/gpu_hours/allocated", "/gpu_hours/computing", "/computing_seconds", "/joules"})
    add_figure(sum[Json::json_pointer(figure)], more.at(Json::json_pointer(figure)));
  for (const auto& [name, versions] : more.at("software").items()) {
    for (const Json& version : versions) add_once(sum["software"][name], version);
  }
  for (const Json& gpu : more.at("gpus")) add_once(sum["gpus"], gpu);
}

}  // namespace

Json view_expenses(Database& db, const Campaign& campaign) {
  Json software = Json::object();
  for (Rows rows = db.query("SELECT name, version FROM software WHERE campaign_id = ?1", {campaign.id}); rows.next();)
    software[rows.text("name")].push_back(rows.text("version"));
  Json gpus = Json::array();
  Rows rows = db.query(R"sql(
    SELECT DISTINCT gpu ->> 'name' AS name, gpu ->> 'driver' AS driver FROM campaign_jobs CROSS JOIN meters USING (job_id)
    WHERE campaign_id = ?1 AND gpu IS NOT NULL ORDER BY 1, 2)sql",
                       {campaign.id});
  while (rows.next()) {
    add_once(gpus, rows.json_text("name"));
    if (rows.has("driver")) add_once(software["driver"], rows.json_text("driver"));
  }
  Json expenses = {{"gpu_hours", view_gpu_hours(db, campaign)},
                   {"computing_seconds", campaign.allocation.computing_seconds},
                   {"joules", view_campaign_energy(db, campaign.id).at("joules")},
                   {"software", std::move(software)},
                   {"gpus", std::move(gpus)}};
  if (const Json* earlier = find_member(campaign.spec.updated, "earlier")) add_expenses(expenses, *earlier);
  return expenses;
}

}  // namespace promptherd
