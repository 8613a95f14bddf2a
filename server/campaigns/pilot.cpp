#include "server/campaigns/pilot.hpp"

#include "server/campaigns/control.hpp"
#include "server/campaigns/losses.hpp"

namespace promptherd {
namespace {

constexpr std::string_view waiting_pilot_prompts = R"sql(
  FROM pilot_prompts INDEXED BY open_pilot_prompts CROSS JOIN prompts USING (campaign_id, prompt_index)
  WHERE campaign_id = ?1 AND NOT ended AND state = 'pending')sql";

// A result without an attempt was taken over from an update's predecessor, or from a folder.
std::int64_t add_to_pilot(Database& db, CampaignId id, std::int64_t first, std::int64_t end, std::int64_t most) {
  return db.run(R"sql(
    INSERT OR REPLACE INTO pilot_prompts SELECT ?1, prompt_index, 0 FROM prompts p
    WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND NOT refused
      AND (state <> 'done' OR EXISTS (SELECT 1 FROM attempts WHERE campaign_id = ?1 AND prompt_index = p.prompt_index))
    LIMIT ?4)sql",
                {id, first, end, most});
}

}  // namespace

void start_pilot(Database& db, CampaignId id, std::int64_t size,
                 const std::function<std::int64_t(std::int64_t, std::int64_t)>& place_of) {
  const Campaign campaign = load_campaign(db, id);
  // A script loads its model anew for each chunk, so its sample is of whole chunks.
  const bool by_chunk = !campaign.spec.outputs.empty();
  const std::int64_t count = by_chunk ? campaign.chunks : campaign.counts.total();
  for (std::int64_t rank = 0; rank < count && size > 0; ++rank) {
    const std::int64_t place = place_of(rank, count);
    Rows chunk = db.query("SELECT first_prompt, size FROM chunks WHERE ?3 AND campaign_id = ?1 AND chunk_index = ?2",
                          {id, place, by_chunk});
    const bool is_chunk = chunk.next();
    const std::int64_t first = is_chunk ? chunk.integer("first_prompt") : place;
    size -= add_to_pilot(db, id, first, first + (is_chunk ? chunk.integer("size") : 1), size);
  }
  db.run("UPDATE campaigns SET piloting = 1 WHERE id = ?1", {id});
  pause_if_pilot_is_over(db, id);
}

std::optional<Portion> next_pilot_portion(Database& db, const Campaign& campaign) {
  static const std::string sql =
      fmt::format("SELECT chunk_index, prompt_index, losses {} ORDER BY prompt_index", waiting_pilot_prompts);
  Rows rows = db.query(sql, {campaign.id});
  if (!rows.next()) return std::nullopt;
  const std::int64_t first = rows.integer("prompt_index");
  Portion portion{rows.integer("chunk_index"), first, first + 1, rows.integer("losses") >= losses_before_isolation};
  while (!portion.isolated && rows.next() && rows.integer("chunk_index") == portion.chunk &&
         rows.integer("prompt_index") == portion.end && rows.integer("losses") < losses_before_isolation)
    ++portion.end;
  portion.pending = INT64_MAX;  // Its lease then divides the chunk, whose other prompts wait.
  return portion;
}

std::int64_t pilot_backlog(Database& db, const Campaign& campaign) {
  static const std::string sql = fmt::format("SELECT count(*) {}", waiting_pilot_prompts);
  constexpr std::int64_t prompts_per_worker = 128;
  const std::int64_t waiting = db.integer(sql, {campaign.id}).value_or(0);
  return campaign.worker_count > 0 ? waiting / prompts_per_worker
                                   : (waiting + prompts_per_worker - 1) / prompts_per_worker;
}

void pause_if_pilot_is_over(Database& db, CampaignId id) {
  if (!db.has_row("SELECT 1 FROM campaigns WHERE id = ?1 AND piloting AND NOT paused", {id})) return;
  db.run(R"sql(
    UPDATE pilot_prompts AS s INDEXED BY open_pilot_prompts SET ended = 1 WHERE campaign_id = ?1 AND NOT ended
      AND (SELECT state FROM prompts WHERE campaign_id = ?1 AND prompt_index = s.prompt_index) NOT IN ('pending', 'running'))sql",
         {id});
  if (db.has_row("SELECT 1 FROM pilot_prompts INDEXED BY open_pilot_prompts WHERE campaign_id = ?1 AND NOT ended",
                 {id}))
    return;
  db.run("UPDATE campaigns SET piloting = 0 WHERE id = ?1", {id});
  pause_campaign(db, id, "pilot");
}

}  // namespace promptherd
