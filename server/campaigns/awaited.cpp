#include "server/campaigns/awaited.hpp"

#include "server/campaigns/counting.hpp"

namespace promptherd {
namespace {

using enum PromptState;

void hold_chunk(Database& db, CampaignId id, std::int64_t index, int change) {
  db.run(R"sql(UPDATE OR FAIL chunks SET awaited = awaited + ?3
               WHERE campaign_id = ?1 AND chunk_index = (SELECT chunk_index FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2))sql",
         {id, index, change});
}

}  // namespace

void store_chain(Database& db, const Chain& chain) {
  db.run("INSERT INTO chains VALUES (?1, ?2, ?3, 1, ?4)",
         {chain.campaign, chain.source, chain.source_size, dump_json(chain.body)});
}

std::optional<Chain> chain_of(Database& db, CampaignId id) {
  Rows row = db.query("SELECT source_id, source_size, body FROM chains WHERE campaign_id = ?1", {id});
  if (!row.next()) return std::nullopt;
  return Chain{id, row.integer("source_id"), row.integer("source_size"), row.parsed_json("body")};
}

std::optional<CampaignId> source_of(Database& db, CampaignId id) {
  return db.integer("SELECT source_id FROM chains WHERE campaign_id = ?1", {id});
}

std::vector<std::pair<CampaignId, CampaignId>> open_chains(Database& db) {
  return db.collect([](const Rows& row) { return std::pair(row.integer("campaign_id"), row.integer("source_id")); },
                    "SELECT campaign_id, source_id FROM chains c WHERE EXISTS (SELECT 1 FROM awaited WHERE campaign_id "
                    "= c.campaign_id) ORDER BY 1");
}

std::vector<CampaignId> outdated_chains(Database& db) {
  return db.integers(R"sql(
    SELECT own.id FROM chains CROSS JOIN campaigns source ON source.id = source_id CROSS JOIN campaigns own ON own.id = campaign_id
    WHERE follows AND source.successor IS NOT NULL AND own.successor IS NULL AND own.cancelled = 0 ORDER BY 1)sql");
}

void stop_following(Database& db, CampaignId id) {
  db.run("UPDATE chains SET follows = 0 WHERE campaign_id = ?1", {id});
}

bool awaits_source(Database& db, CampaignId id) {
  return db.has_row("SELECT 1 FROM chunks INDEXED BY awaiting_chunks WHERE campaign_id = ?1 AND awaited > 0", {id});
}

void stage_awaited(Database& db, CampaignId id, std::int64_t index, const PromptRow& row) {
  db.run("INSERT OR FAIL INTO awaited VALUES (?1, ?2, ?3, ?4)", {id, index, row.awaits, !row.refusal.empty()});
  if (row.refusal.empty()) hold_chunk(db, id, index, 1);
}

std::vector<Awaited> list_awaited(Database& db, const Chain& chain, std::int64_t first, std::int64_t limit) {
  const auto read = [](const Rows& row) {
    return Awaited{row.integer("prompt_index"), row.integer("source_index"), row.flag("has_failed"),
                   row.text_or_empty("state")};
  };
  return db.collect(read, R"sql(
    SELECT prompt_index, source_index, has_failed,
           (SELECT state FROM campaigns CROSS JOIN prompts ON campaign_id = id WHERE id = ?2 AND prompt_index = source_index) AS state
    FROM awaited WHERE campaign_id = ?1 AND prompt_index >= ?3 ORDER BY prompt_index LIMIT ?4)sql",
                    {chain.campaign, chain.source, first, limit});
}

void settle_awaited(Database& db, CampaignId id, std::int64_t index, const PromptRow& row) {
  const auto had_failed =
      db.integer("DELETE FROM awaited WHERE campaign_id = ?1 AND prompt_index = ?2 RETURNING has_failed", {id, index});
  if (!had_failed) return;
  if (*had_failed == 0) hold_chunk(db, id, index, -1);
  if (row.awaits >= 0) stage_awaited(db, id, index, row);

  const bool fails = !row.refusal.empty();
  db.run(
      R"sql(UPDATE OR FAIL prompts SET prompt = ?3, params = ?4, implied_params = ?5, meta = coalesce(?6, meta), messages = ?7, attachments = ?8, turns = ?9,
                                          error = ?10, error_field = ?11, refused = ?12, error_code = iif(?12, 'refused', NULL)
               WHERE campaign_id = ?1 AND prompt_index = ?2)sql",
      {id, index, row.text, text_or_null(row.params), text_or_null(row.implied_params), text_or_null(row.meta),
       text_or_null(row.messages), text_or_null(row.attachments), text_or_null(row.turns), text_or_null(row.refusal),
       text_or_null(row.refused_field), fails});
  if (fails == (*had_failed != 0)) return;
  const auto move = [&](PromptState from, PromptState to) {
    move_prompts(db, {from, to}, "", "campaign_id = ?1 AND prompt_index = ?2", {id, index});
  };
  // At no moment are more prompts refused than have failed.
  if (fails) {
    move(pending, failed);
    move(cancelled, failed);
  }
  db.run("UPDATE OR FAIL campaigns SET refused = refused + ?2 WHERE id = ?1", {id, fails ? 1 : -1});
  if (!fails) move(failed, pending);
}

}  // namespace promptherd
