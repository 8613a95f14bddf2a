#include "server/campaigns/versions.hpp"

#include <ranges>

#include "common/base/text.hpp"
#include "common/system/hash.hpp"
#include "server/campaigns/control.hpp"

namespace promptherd {
namespace {

// Takes back all leases, ignores later reports under them, and has each worker load the engine anew.
void restart_engines(Database& db, const Campaign& campaign, std::string_view reason, TimePoint now) {
  for (const LeaseId lease :
       db.integers("SELECT id FROM leases INDEXED BY open_leases_by_chunk WHERE campaign_id = ?1 AND outcome IS NULL",
                   {campaign.id}))
    take_back_lease(db, lease, "released", reason, now);
  db.run(
      "UPDATE campaigns SET first_lease = (SELECT coalesce(max(id), 0) + 1 FROM leases), engine_key = ?2 WHERE id = ?1",
      {campaign.id, sha256(fmt::format("{} {} {}", campaign.engine_key, campaign.id, now.time_since_epoch().count()))
                        .substr(0, 16)});
}

void replace_version(Database& db, Campaign campaign, const wire::EngineVersion& version) {
  if (campaign.counts.done == 0) db.run("DELETE FROM versions WHERE campaign_id = ?1", {campaign.id});
  campaign.spec.engine_version = version.digest();
  store_version(db, campaign.id, campaign.spec.engine_version, version);
  save_spec(db, campaign.id, campaign.spec);
}

void settle_dtype(Database& db, Campaign campaign, const std::string& dtype) {
  wire::EngineVersion version = load_versions(db, campaign.id).at(campaign.spec.engine_version);
  version.arguments["dtype"] = campaign.spec.dtype = dtype;
  replace_version(db, std::move(campaign), version);
}

}  // namespace

Versions load_versions(Database& db, CampaignId id) {
  Versions versions;
  for (Rows rows = db.query("SELECT digest, version FROM versions WHERE campaign_id = ?1", {id}); rows.next();)
    versions[rows.text("digest")] = wire::EngineVersion::from(rows.parsed_json("version"));
  return versions;
}

bool mixes_versions(Database& db, CampaignId id) {
  return db.integer("SELECT count(*) FROM versions WHERE campaign_id = ?1", {id}) > 1;
}

void store_version(Database& db, CampaignId id, const std::string& digest, const wire::EngineVersion& version) {
  db.run("INSERT OR REPLACE INTO versions VALUES (?1, ?2, ?3)", {id, digest, dump_json(version.to_json())});
}

void note_version(Database& db, CampaignId id, const std::string& made_by) {
  if (made_by.empty() ||
      db.has_row("SELECT 1 FROM versions WHERE campaign_id = ?1 AND substr(digest, 1, length(?2)) = ?2", {id, made_by}))
    return;
  store_version(db, id, made_by, {.engine = "unknown", .arguments = Json::object()});
}

void adopt_version(Database& db, CampaignId id, const wire::EngineVersion& version, TimePoint now) {
  const Campaign campaign = load_campaign(db, id);
  restart_engines(db, campaign, "the engine has changed", now);
  if (campaign.counts.done == 0) db.run("DELETE FROM software WHERE campaign_id = ?1", {id});
  replace_version(db, campaign, version);
  forgive_failures(db, id);
  lift_block_for_change(db, id);
}

void block_for_change(Database& db, CampaignId id, const std::vector<std::string>& files, TimePoint now) {
  const Campaign campaign = load_campaign(db, id);
  if (campaign.changed_files == files || campaign.counts.unfinished() == 0) return;
  restart_engines(db, campaign, "the engine has changed", now);
  db.run("UPDATE campaigns SET changed_files = ?2 WHERE id = ?1", {id, dump_json(files)});
  if (!campaign.paused) pause_campaign(db, id, "engine_changed");
}

void lift_block_for_change(Database& db, CampaignId id) {
  db.run("UPDATE campaigns SET changed_files = NULL WHERE id = ?1", {id});
  lift_pause(db, id, "engine_changed");
}

std::set<CampaignId> campaigns_in_call(Database& db, const wire::SyncRequest& request) {
  std::set<CampaignId> campaigns;
  for (const auto& [lease, campaign] : held_leases(db, request.worker)) campaigns.insert(campaign);
  for (const wire::Report& report : request.reports) {
    if (!campaigns.contains(report.campaign) && campaign_exists(db, report.campaign)) campaigns.insert(report.campaign);
  }
  return campaigns;
}

void note_engine_facts(Database& db, const wire::SyncRequest& request, const wire::EngineFacts& facts, TimePoint now) {
  for (const CampaignId id : campaigns_in_call(db, request)) {
    Campaign campaign = load_campaign(db, id);
    const CampaignSpec& spec = campaign.spec;
    if (campaign.engine_key != request.engine_key) continue;
    if (!spec.model.empty() && !spec.engine_version.empty() &&
        is_listed(facts.dtype, std::array{"fp32", "fp16", "bf16"})) {
      if (spec.dtype.empty()) {
        settle_dtype(db, campaign, facts.dtype);
      } else if (spec.dtype != facts.dtype) {
        restart_engines(db, campaign,
                        fmt::format("an engine chose {}, and the campaign has {}", facts.dtype, spec.dtype), now);
        continue;
      }
    }
    if (facts.reads_meta && !spec.reads_meta && !spec.command.empty()) {
      campaign.spec.reads_meta = true;
      save_spec(db, id, spec);
    }
    db.run("UPDATE campaigns SET capacity = ?2 WHERE id = ?1 AND capacity < ?2", {id, request.capacity});
    for (const auto& [name, version] : facts.software | std::views::take(40))
      db.run("INSERT OR IGNORE INTO software VALUES (?1, ?2, ?3)", {id, shorten(name, 60), shorten(version, 100)});
  }
}

}  // namespace promptherd
