#include "server/campaigns/probes.hpp"

#include <cmath>
#include <numbers>

#include "server/campaigns/losses.hpp"
#include "server/campaigns/states.hpp"

namespace promptherd {
namespace {

// The first waiting prompt from `first` on, or the first that has never failed.
std::optional<Portion> waiting_prompt(Database& db, CampaignId campaign, std::int64_t first, bool untried) {
  static const std::string sql = fmt::format(R"sql(
    SELECT c.chunk_index, prompt_index, losses
    FROM (SELECT * FROM chunks INDEXED BY waiting_chunks WHERE campaign_id = ?1 AND {} AND chunk_index >= (
            SELECT chunk_index FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2)) c
    CROSS JOIN prompts p ON p.campaign_id = ?1 AND prompt_index >= max(first_prompt, ?2) AND prompt_index < first_prompt + size
    WHERE state = 'pending' AND (NOT ?3 OR failures = 0 AND refunded_at IS NULL))sql",
                                             chunk_is_waiting);
  Rows row = db.query(sql, {campaign, first, untried});
  if (!row.next()) return std::nullopt;
  const std::int64_t index = row.integer("prompt_index");
  return Portion{.chunk = row.integer("chunk_index"),
                 .first = index,
                 .end = index + 1,
                 .isolated = row.integer("losses") >= losses_before_isolation,
                 .probe = true};
}

}  // namespace

std::optional<Portion> next_probe(Database& db, const Campaign& campaign, const HostHealth& host) {
  const auto control = newest_result(db, campaign.id);
  if (!control || host.probes == 0) {
    // The first is the campaign's last prompt. Steps of the golden ratio then spread any number of them evenly.
    const std::int64_t rounds = host.exclusion.failures - (Breaker::threshold - 1);
    const double back =
        std::fmod(static_cast<double>(rounds * probes_without_control + host.probes) * std::numbers::phi, 1);
    const auto place = static_cast<std::int64_t>(static_cast<double>(campaign.counts.total() - 1) * (1 - back));
    const auto near_place = [&](bool untried) {
      const auto found = waiting_prompt(db, campaign.id, place, untried);
      return found ? found : waiting_prompt(db, campaign.id, 0, untried);
    };
    if (const auto untried = near_place(true)) return untried;
    // A broken host may have failed all the good ones.
    if (!control) return near_place(false);
  }
  return Portion{.first = *control, .probe = true, .control = true};
}

}  // namespace promptherd
