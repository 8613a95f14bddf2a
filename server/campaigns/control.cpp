#include "server/campaigns/control.hpp"

#include "common/base/error.hpp"
#include "server/campaigns/hosts.hpp"

namespace promptherd {
namespace {

void clear_obstacles(Database& db, CampaignId id) {
  db.run("UPDATE campaigns SET paused = 0, load_failures = 0 WHERE id = ?1", {id});
  end_exclusions(db, id);
}

}  // namespace

void pause_campaign(Database& db, CampaignId id) {
  if (load_campaign(db, id).counts.unfinished() > 0) db.run("UPDATE campaigns SET paused = 1 WHERE id = ?1", {id});
}

void resume_campaign(Database& db, CampaignId id, const std::vector<std::string>& pools) {
  const Counts counts = load_campaign(db, id).counts;
  if (counts.state() == "cancelled" && pools.empty()) {
    fail(ErrorKind::conflict, "{0} was cancelled, not paused. `promptherd retry {0}` runs its unfinished prompts.",
         campaign_label(id));
  }
  clear_obstacles(db, id);
  if (!pools.empty()) db.run("UPDATE campaigns SET pools = ?2 WHERE id = ?1", {id, dump_json(pools)});
}

void cancel_campaign(Database& db, CampaignId id, TimePoint now) {
  load_campaign(db, id);
  db.run(R"sql(UPDATE prompts SET state = 'cancelled', lease_id = NULL
               WHERE campaign_id = ?1 AND state IN ('pending', 'running'))sql",
         {id});
  db.run("UPDATE leases SET outcome = 'cancelled', ended_at = ?2 WHERE campaign_id = ?1 AND outcome IS NULL",
         {id, now});
  clear_obstacles(db, id);
}

void retry_campaign(Database& db, CampaignId id) {
  // A pause that a person asked for holds, unless the campaign ended under it.
  const Campaign campaign = load_campaign(db, id);
  db.run("UPDATE campaigns SET paused = ?2, load_failures = 0 WHERE id = ?1",
         {id, campaign.paused && campaign.counts.unfinished() > 0});
  end_exclusions(db, id);
  // The allowance that they were charged to is gone.
  db.run("UPDATE attempts SET in_doubt = 0 WHERE campaign_id = ?1 AND in_doubt", {id});
  db.run(R"sql(UPDATE prompts SET state = 'pending', failures = 0, error = NULL
               WHERE campaign_id = ?1 AND state IN ('failed', 'cancelled'))sql",
         {id});
}

void delete_campaign(Database& db, CampaignId id) {
  load_campaign(db, id);
  for (const char* table : {"attempts", "hosts", "leases", "appends", "results", "prompts", "chunks"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1", table), {id});
  }
  db.run("DELETE FROM campaigns WHERE id = ?1", {id});
}

}  // namespace promptherd
