#include "server/dashboard/sweep.hpp"

#include <string>

#include "server/campaigns/campaign.hpp"
#include "server/intake/variations.hpp"

namespace promptherd {
namespace {

// A campaign that was copied from another, or stored in format 7, has no record of its sweep. But a swept value stands
// both in a prompt's parameters and in its `meta`, and the variations of a prompt follow each other.
Json sweep_from_prompts(Database& db, CampaignId campaign) {
  Json names = Json::array();
  std::int64_t variations = 1;
  std::int64_t repeat = 1;
  Rows rows = db.query(R"sql(
    SELECT prompt, params, meta FROM prompts WHERE campaign_id = ?1 AND prompt_index < 1000 ORDER BY prompt_index)sql",
                       {campaign});
  if (rows.next() && rows.has("params")) {
    const std::string text = rows.text("prompt");
    const std::string first_params = rows.text("params");
    const Json params = rows.parsed_json("params");
    const Json meta = rows.parsed_json("meta");
    for (const auto& member : params.items()) {
      if (find_member(meta, member.key()) != nullptr) names.push_back(member.key());
    }
    for (; !names.empty() && rows.next() && rows.text_view("prompt") == text; ++variations) {
      if (repeat == variations && rows.text_view("params") == first_params) ++repeat;
    }
  }
  if (variations == repeat) names.clear();
  return {{"parameters", std::move(names)}, {"repeat", repeat}, {"variations", variations}};
}

}  // namespace

Json view_sweep(Database& db, CampaignId campaign) {
  load_campaign(db, campaign);
  const Json options = try_parse_json(db.text(
      "SELECT coalesce(source -> 'options', '{}') FROM sources WHERE campaign_id = ?1 ORDER BY rowid", {campaign}));
  const Json* sweep = find_member(options, "sweep");
  if (sweep == nullptr) return sweep_from_prompts(db, campaign);
  Json names = Json::array();
  for (const auto& member : sweep->items()) names.push_back(member.key());
  const std::int64_t variations = Variations(options).factor();
  const Json* repeat = find_member(options, "repeat");
  return {
      {"parameters", std::move(names)}, {"repeat", repeat == nullptr ? Json(1) : *repeat}, {"variations", variations}};
}

}  // namespace promptherd
