#include "server/campaigns/stars.hpp"

#include "common/base/error.hpp"
#include "server/campaigns/campaign.hpp"

namespace promptherd {

void set_star(Database& db, CampaignId campaign, std::int64_t index, bool is_starred) {
  ensure(index >= 0 && index < load_campaign(db, campaign).counts.total(), "a star has a prompt");
  db.run(is_starred ? "INSERT OR IGNORE INTO stars VALUES (?1, ?2)"
                    : "DELETE FROM stars WHERE campaign_id = ?1 AND prompt_index = ?2",
         {campaign, index});
}

std::vector<std::int64_t> list_stars(Database& db, CampaignId campaign, std::int64_t first, std::int64_t limit) {
  return db.integers(
      "SELECT prompt_index FROM stars WHERE campaign_id = ?1 AND prompt_index >= ?2 ORDER BY prompt_index LIMIT ?3",
      {campaign, first, limit});
}

}  // namespace promptherd
