#include "server/campaigns/control.hpp"

#include <algorithm>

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
  db.run(R"sql(UPDATE prompts SET state = 'cancelled', lease_id = NULL
               WHERE campaign_id = ?1 AND prompt_index < ?2 AND state IN ('pending', 'running'))sql",
         {id, load_campaign(db, id).counts.total()});
  db.run("UPDATE leases SET outcome = 'cancelled', ended_at = ?2 WHERE campaign_id = ?1 AND outcome IS NULL",
         {id, now});
  clear_obstacles(db, id);
}

void cancel_waiting_prompts(Database& db, CampaignId id, std::int64_t first, std::int64_t end) {
  load_campaign(db, id);
  db.run(R"sql(UPDATE prompts SET state = 'cancelled'
               WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending')sql",
         {id, first, end});
}

void retry_prompts(Database& db, CampaignId id, std::int64_t first, std::int64_t end) {
  // A pause that a person asked for holds, unless the campaign ended under it.
  const Campaign campaign = load_campaign(db, id);
  db.run("UPDATE campaigns SET paused = ?2, load_failures = 0 WHERE id = ?1",
         {id, campaign.paused && campaign.counts.unfinished() > 0});
  end_exclusions(db, id);
  // The allowance that they were charged to is gone.
  db.run(R"sql(UPDATE attempts SET in_doubt = 0
               WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND in_doubt)sql",
         {id, first, end});
  db.run(R"sql(
    UPDATE prompts SET state = 'pending', failures = 0, error = NULL
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state IN ('failed', 'cancelled') AND NOT refused)sql",
         {id, first, end});
}

void delete_campaign(Database& db, CampaignId id) {
  load_campaign(db, id);
  for (const char* table : {"hosts", "appends"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1", table), {id});
  }
  db.run("DELETE FROM leases WHERE campaign_id = ?1 AND outcome IS NULL", {id});
  db.run("DELETE FROM campaigns WHERE id = ?1", {id});
  db.run("INSERT OR REPLACE INTO leftovers VALUES (?1, 0)", {id});
}

bool remove_leftovers(Database& db, CampaignId id, std::int64_t count) {
  const auto first = db.integer("SELECT first_prompt FROM leftovers WHERE campaign_id = ?1", {id});
  if (!first) return false;
  const std::int64_t end =
      db.integer("SELECT max(prompt_index) + 1 FROM prompts WHERE campaign_id = ?1", {id}).value_or(0);
  const std::int64_t from = std::max(*first, end - count);
  for (const char* table : {"attempts", "results", "prompts"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1 AND prompt_index >= ?2", table), {id, from});
  }
  // A chunk's index is never above that of its first prompt.
  for (const char* table : {"leases", "chunks"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1 AND chunk_index >= ?2", table), {id, from});
  }
  if (from == *first) db.run("DELETE FROM leftovers WHERE campaign_id = ?1", {id});
  return from > *first;
}

}  // namespace promptherd
