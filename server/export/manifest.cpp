#include "server/export/manifest.hpp"

#include "common/base/json_text.hpp"
#include "server/campaigns/flag_counts.hpp"
#include "server/campaigns/stepwise.hpp"
#include "server/campaigns/versions.hpp"
#include "server/metrics/expenses.hpp"
#include "server/metrics/views.hpp"

namespace promptherd {
namespace {

struct ResultTotals {
  std::int64_t prompt_tokens = 0;
  std::int64_t completion_tokens = 0;
  std::map<std::string, std::int64_t> by_version;
};

ResultTotals add_up_results(Store& store, const Campaign& campaign) {
  ResultTotals totals;
  for (std::int64_t first = 0; first < campaign.counts.total(); first += prompts_per_step) {
    store.read([&](Database& db) {
      Rows rows = db.query(R"sql(
        SELECT made_by, count(*) AS results, total(meta ->> 'prompt_tokens') AS prompt, total(meta ->> 'completion_tokens') AS completion
        FROM results WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 GROUP BY made_by)sql",
                           {campaign.id, first, first + prompts_per_step});
      while (rows.next()) {
        totals.prompt_tokens += std::llround(std::clamp(rows.real("prompt"), 0.0, 1e14));
        totals.completion_tokens += std::llround(std::clamp(rows.real("completion"), 0.0, 1e14));
        if (rows.has("made_by")) totals.by_version[rows.text("made_by")] += rows.integer("results");
      }
    });
  }
  return totals;
}

Json view_versions(Database& db, const Campaign& campaign, const ResultTotals& totals) {
  Json views = Json::object();
  for (const auto& [made_by, results] : totals.by_version) views[made_by]["results"] = results;
  for (const auto& [digest, version] : load_versions(db, campaign.id)) {
    if (digest != campaign.spec.engine_version && !views.contains(wire::short_digest(digest))) continue;
    Json& view = views[wire::short_digest(digest)];
    view.emplace("results", 0);
    view.update({{"digest", digest},
                 {"engine", version.engine},
                 {"revision", text_or_json_null(version.revision)},
                 {"arguments", version.arguments},
                 {"inputs", Json::array()}});
    for (const auto& [name, file] : version.files)
      view["inputs"].push_back({{"name", name}, {"size", file.size}, {"sha256", file.sha256}});
  }
  return views;
}

// The fields of its submission that differ from their defaults.
Json view_settings(const CampaignSpec& spec) {
  const Json stored = spec.to_json();
  const Json initial = CampaignSpec().to_json();
  Json settings = Json::object();
  for (const Field& field : campaign_fields()) {
    if (field.is_stored() && stored.at(field.key) != initial.at(field.key)) settings[field.key] = stored.at(field.key);
  }
  if (spec.task == Task::embed) settings["task"] = name_of(Task::embed);
  if (spec.shell_command().empty() && spec.engine_args.empty()) settings.erase("cwd");
  settings["pool"] = spec.pools;
  return settings;
}

std::string engine_of(const CampaignSpec& spec) {
  if (!spec.engine_name().empty()) return std::string(spec.engine_name());
  if (!spec.model.empty()) return "builtin";
  return spec.script.empty() ? "command" : "script";
}

}  // namespace

Json view_input(Database& db, CampaignId id) {
  Json input;
  for (Rows rows = db.query("SELECT source FROM sources WHERE campaign_id = ?1 ORDER BY rowid", {id}); rows.next();) {
    Json source = rows.parsed_json("source");
    source.erase("schema");
    (input.is_null() ? input : input["appended"].emplace_back()) = std::move(source);
  }
  return input;
}

Json input_schema_of(Database& db, CampaignId id) {
  Rows first = db.query("SELECT source FROM sources WHERE campaign_id = ?1 ORDER BY rowid LIMIT 1", {id});
  const Json source = first.next() ? first.parsed_json("source") : Json();
  const Json* schema = find_member(source, "schema");
  return schema == nullptr ? Json::object() : *schema;
}

Json view_manifest(Store& store, CampaignId id) {
  const ResultTotals totals = add_up_results(store, store.read(load_campaign, id));
  Json manifest = store.read([&](Database& db) -> Json {
    const Campaign campaign = load_campaign(db, id);
    const CampaignSpec& spec = campaign.spec;
    Json expenses = view_expenses(db, campaign);
    Json params = spec.effective_params;
    if (!spec.dtype.empty()) params["dtype"] = spec.dtype;
    Json energy = view_campaign_energy(db, id);
    energy.erase("gpu_seconds");
    energy["joules"] = expenses.at("joules");
    Json updated = spec.updated;
    if (updated.is_object()) updated.erase("earlier");
    expenses["software"].emplace("promptherd", Json::array({PROMPTHERD_VERSION}));
    return {{"campaign", campaign_label(id)},
            {"created_at", format_time(campaign.created_at)},
            {"model", text_or_json_null(spec.model)},
            {"revision", text_or_json_null(spec.revision)},
            {"model_folder", text_or_json_null(spec.model_folder)},
            {"engine", engine_of(spec)},
            {"task", spec.task ? Json(name_of(*spec.task)) : Json()},
            {"versions", view_versions(db, campaign, totals)},
            {"params", std::move(params)},
            {"seed", spec.seed},
            {"input", spec.engine_version.empty() ? Json() : view_input(db, id)},
            {"counts", view_counts(campaign.counts)},
            {"flags", view_flag_counts(db, id)},
            {"tokens", {{"prompt", totals.prompt_tokens}, {"completion", totals.completion_tokens}}},
            {"gpu_hours", expenses.at("gpu_hours")},
            {"computing_seconds", expenses.at("computing_seconds")},
            {"energy", std::move(energy)},
            {"gpus", expenses.at("gpus")},
            {"software", expenses.at("software")},
            {"updated", std::move(updated)},
            {"settings", view_settings(spec)}};
  });
  manifest["methods"] = describe_methods(manifest);
  return manifest;
}

}  // namespace promptherd
