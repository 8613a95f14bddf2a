#include "server/dashboard/chunk_map.hpp"

#include <algorithm>
#include <array>

#include "server/campaigns/campaign.hpp"
#include "server/dashboard/slices.hpp"

namespace promptherd {

Json chunk_map(Store& store, CampaignId campaign) {
  constexpr std::int64_t max_cells = 600;
  constexpr std::array columns = {"first_prompt", "pending", "running", "done", "failed", "cancelled"};
  const std::int64_t chunks = store.read(load_campaign, campaign).chunks;
  const std::int64_t per_cell = std::max<std::int64_t>((chunks + max_cells - 1) / max_cells, 1);
  Json map = {{"chunks", chunks}, {"chunks_per_cell", per_cell}};
  for (const char* column : columns) map[column] = Json::array();

  std::int64_t first = 0;
  read_in_slices(store, [&](Database& db) {
    Rows cell = db.query(R"sql(
      SELECT min(first_prompt) AS first_prompt, sum(pending) AS pending, sum(running) AS running, sum(done) AS done,
             sum(failed) AS failed, sum(cancelled) AS cancelled
      FROM chunks WHERE campaign_id = ?1 AND chunk_index >= ?2 AND chunk_index < ?3)sql",
                         {campaign, first, std::min(first + per_cell, chunks)});
    if (!cell.next() || !cell.has("first_prompt")) return false;
    for (const char* column : columns) map[column].push_back(cell.integer(column));
    first += per_cell;
    return true;
  });
  return map;
}

}  // namespace promptherd
