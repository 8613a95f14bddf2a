// Keeps the counts of chunks and campaigns in step with prompts that start or succeed. A trigger does so for all other
// changes.
#pragma once

#include <cstdint>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

// What to add to the counts.
struct Moves {
  std::int64_t pending = 0;
  std::int64_t running = 0;
  std::int64_t done = 0;
};

inline void count_in_chunk(Database& db, CampaignId campaign, std::int64_t chunk, const Moves& moves) {
  db.run(R"sql(UPDATE OR FAIL chunks SET pending = pending + ?3, running = running + ?4, done = done + ?5
               WHERE campaign_id = ?1 AND chunk_index = ?2)sql",
         {campaign, chunk, moves.pending, moves.running, moves.done});
}

inline void count_in_campaign(Database& db, CampaignId campaign, const Moves& moves, TimePoint now) {
  db.run("UPDATE campaigns SET pending = pending + ?2, running = running + ?3, done = done + ?4 WHERE id = ?1",
         {campaign, moves.pending, moves.running, moves.done});
  if (moves.done == 0) return;
  db.run("INSERT INTO throughput VALUES (?1, ?2 / 1000, ?3, 0) ON CONFLICT DO UPDATE SET done = done + ?3",
         {campaign, now, moves.done});
}

}  // namespace promptherd
