#include "server/campaigns/prefix_queue.hpp"

namespace promptherd {
namespace {

// Bounds one call, where many prompts of the queue got their results in another way.
constexpr int most_claims_in_a_call = 16;

void claim_group(Database& db, CampaignId id, std::int64_t window_end, WorkerId worker) {
  const std::int64_t claimed = db.run(R"sql(
    UPDATE prefix_queue INDEXED BY prefix_claims SET worker_id = ?2 WHERE campaign_id = ?1 AND worker_id = 0 AND place < (
      SELECT group_end FROM prefix_queue INDEXED BY prefix_claims
      WHERE campaign_id = ?1 AND worker_id = 0 AND place < ?3 ORDER BY place LIMIT 1))sql",
                                      {id, worker, window_end});
  if (claimed > 0) return;
  db.run(R"sql(
    WITH largest AS (SELECT worker_id AS holder, count(*) AS size FROM prefix_queue INDEXED BY prefix_claims
                     WHERE campaign_id = ?1 AND worker_id > 0 GROUP BY worker_id ORDER BY size DESC LIMIT 1)
    UPDATE prefix_queue SET worker_id = ?2 WHERE campaign_id = ?1 AND prompt_index IN (
      SELECT prompt_index FROM prefix_queue INDEXED BY prefix_claims
      WHERE campaign_id = ?1 AND worker_id = (SELECT holder FROM largest)
      ORDER BY place DESC LIMIT coalesce((SELECT (size + 1) / 2 FROM largest), 0)))sql",
         {id, worker});
}

// The first prompts of its claim that are yet to be handed out, as far as they follow one another in one chunk. Those
// before them leave the queue.
std::optional<Portion> next_claimed(Database& db, CampaignId id, WorkerId worker) {
  std::optional<Portion> portion;
  std::int64_t first_place = INT64_MAX;
  for (Rows rows = db.query(R"sql(
         SELECT place, prompt_index, chunk_index, state = 'pending' AND attempts + losses = 0 AS is_new
         FROM prefix_queue INDEXED BY prefix_claims CROSS JOIN prompts USING (campaign_id, prompt_index)
         WHERE campaign_id = ?1 AND worker_id = ?2 ORDER BY place)sql",
                            {id, worker});
       rows.next();) {
    const std::int64_t index = rows.integer("prompt_index");
    if (portion) {
      if (!rows.flag("is_new") || index != portion->end || rows.integer("chunk_index") != portion->chunk) break;
      ++portion->end;
    } else if (rows.flag("is_new")) {
      // Its lease divides the chunk, whose other prompts wait.
      portion = {.chunk = rows.integer("chunk_index"), .first = index, .end = index + 1, .pending = INT64_MAX};
      first_place = rows.integer("place");
    }
  }
  db.run("DELETE FROM prefix_queue INDEXED BY prefix_claims WHERE campaign_id = ?1 AND worker_id = ?2 AND place < ?3",
         {id, worker, first_place});
  return portion;
}

}  // namespace

void queue_by_prefix(Database& db, CampaignId id, std::span<const PrefixOrder::Group> groups) {
  if (groups.empty()) return;
  // The places of a window are among its indices, and so lie between those of the windows around it.
  std::int64_t place = groups.front().front();
  std::int64_t window_end = place;
  for (const PrefixOrder::Group& group : groups) window_end += std::ssize(group);
  for (const PrefixOrder::Group& group : groups) {
    db.run("INSERT INTO prefix_queue SELECT ?1, value, ?2 + key, ?3, ?4, 0 FROM json_each(?5)",
           {id, place, place + std::ssize(group), window_end, dump_json(group)});
    place += std::ssize(group);
  }
}

std::optional<Portion> next_queued_portion(Database& db, CampaignId id, const Portion& chunk, WorkerId worker) {
  for (int claims = 0; claims < most_claims_in_a_call; ++claims) {
    const auto window_end = db.integer(
        "SELECT window_end FROM prefix_queue WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3",
        {id, chunk.first, chunk.end});
    if (!window_end) break;
    if (const auto portion = next_claimed(db, id, worker)) return portion;
    claim_group(db, id, *window_end, worker);
  }
  return std::nullopt;
}

}  // namespace promptherd
