#include "server/campaigns/control.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "server/campaigns/counting.hpp"
#include "server/campaigns/hosts.hpp"

namespace promptherd {

using enum PromptState;

namespace {

void clear_obstacles(Database& db, CampaignId id) {
  db.run("UPDATE campaigns SET paused = 0, piloting = 0 WHERE id = ?1", {id});
  forgive_failures(db, id);
}

}  // namespace

void pause_campaign(Database& db, CampaignId id, std::string_view reason, std::string_view block_reason) {
  if (load_campaign(db, id).counts.unfinished() == 0) return;
  db.run("UPDATE campaigns SET paused = 1, pause_reason = ?2, block_reason = ?3 WHERE id = ?1",
         {id, text_or_null(reason), text_or_null(block_reason)});
}

void lift_pause(Database& db, CampaignId id, std::string_view reason) {
  db.run("UPDATE campaigns SET paused = 0 WHERE id = ?1 AND pause_reason = ?2", {id, reason});
}

void set_budget(Database& db, CampaignId id, std::optional<double> max_gpu_hours) {
  db.run("UPDATE campaigns SET max_gpu_hours = ?2 WHERE id = ?1", {id, max_gpu_hours});
}

void forgive_failures(Database& db, CampaignId id) {
  db.run("UPDATE campaigns SET load_failures = 0 WHERE id = ?1", {id});
  end_exclusions(db, id);
}

void resume_campaign(Database& db, CampaignId id, const std::vector<std::string>& pools) {
  const Campaign campaign = load_campaign(db, id);
  const Counts& counts = campaign.counts;
  if (const auto& [spent, gpus, computing, budget] = campaign.allocation;
      counts.unfinished() > 0 && budget && spent >= 3600 * *budget) {
    throw Error(ErrorKind::conflict,
                marked("{} has spent {:.3g} hours of its budget of {:g}. To go on, raise <<@max_gpu_hours>>.",
                       campaign_label(id), spent / 3600, *budget),
                {"budget_spent", "max_gpu_hours"});
  }
  if (counts.state() == "cancelled" && pools.empty()) {
    fail(ErrorKind::conflict, "{0} was cancelled, not paused. `promptherd retry {0}` runs its unfinished prompts.",
         campaign_label(id));
  }
  clear_obstacles(db, id);
  if (!pools.empty()) db.run("UPDATE campaigns SET pools = ?2 WHERE id = ?1", {id, dump_json(pools)});
}

void cancel_campaign(Database& db, CampaignId id, TimePoint now) {
  load_campaign(db, id);
  move_prompts(db, {running, cancelled}, "", R"sql(lease_id IN (
    SELECT id FROM leases INDEXED BY open_leases_by_chunk WHERE campaign_id = ?1 AND outcome IS NULL))sql",
               {id});
  // Going by chunks spares it a walk through the prompts that have ended.
  move_prompts(db, {pending, cancelled}, "",
               fmt::format(R"sql(rowid IN (
    SELECT p.rowid FROM (SELECT first_prompt, size FROM chunks INDEXED BY waiting_chunks WHERE campaign_id = ?1 AND {})
    CROSS JOIN prompts p ON campaign_id = ?1 AND prompt_index >= first_prompt AND prompt_index < first_prompt + size))sql",
                           chunk_is_waiting),
               {id});
  move_prompts(db, {pending, cancelled}, "", R"sql(rowid IN (
    SELECT p.rowid FROM (SELECT first_prompt, size FROM chunks INDEXED BY awaiting_chunks WHERE campaign_id = ?1 AND awaited > 0 AND pending > 0)
    CROSS JOIN prompts p ON campaign_id = ?1 AND prompt_index >= first_prompt AND prompt_index < first_prompt + size))sql",
               {id});
  db.run("UPDATE leases SET outcome = 'cancelled', ended_at = ?2 WHERE campaign_id = ?1 AND outcome IS NULL",
         {id, now});
  db.run("UPDATE campaigns SET worker_count = 0 WHERE id = ?1", {id});
  clear_obstacles(db, id);
}

void cancel_waiting_prompts(Database& db, CampaignId id, std::int64_t first, std::int64_t end) {
  load_campaign(db, id);
  move_prompts(db, {pending, cancelled}, "", "campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3",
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
  for (const PromptState state : {failed, cancelled}) {
    move_prompts(db, {state, pending}, ", failures = 0, error = NULL, error_code = NULL",
                 "campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND NOT refused", {id, first, end});
  }
}

void delete_campaign(Database& db, CampaignId id) {
  load_campaign(db, id);
  for (const char* table : {"hosts", "appends", "campaign_jobs", "declarations", "throughput", "flag_counts",
                            "versions", "software", "sources", "pilot_prompts", "chains"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1", table), {id});
  }
  db.run("DELETE FROM leases WHERE campaign_id = ?1 AND outcome IS NULL", {id});
  db.run("DELETE FROM campaigns WHERE id = ?1", {id});
  db.run("INSERT OR REPLACE INTO leftovers VALUES (?1, 0, 1)", {id});
}

bool remove_leftovers(Database& db, CampaignId id, std::int64_t count) {
  const auto first = db.integer("SELECT first_prompt FROM leftovers WHERE campaign_id = ?1", {id});
  if (!first) return false;
  const std::int64_t end =
      db.integer("SELECT max(prompt_index) + 1 FROM prompts WHERE campaign_id = ?1", {id}).value_or(0);
  const std::int64_t from = std::max(*first, end - count);
  const auto chunk =
      from == 0
          ? 0
          : db.integer("SELECT chunk_index FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2", {id, from});
  for (const char* table : {"attempts", "results", "lost_results", "awaited", "prefix_queue", "stars", "prompts"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1 AND prompt_index >= ?2", table), {id, from});
  }
  for (const char* table : {"leases", "chunks"}) {
    db.run(fmt::format("DELETE FROM {} WHERE campaign_id = ?1 AND chunk_index >= ?2", table), {id, chunk});
  }
  if (from == *first) db.run("DELETE FROM leftovers WHERE campaign_id = ?1", {id});
  return from > *first;
}

bool was_deleted(Database& db, CampaignId id) {
  return db.has_row("SELECT 1 FROM leftovers WHERE campaign_id = ?1 AND deleted", {id});
}

}  // namespace promptherd
