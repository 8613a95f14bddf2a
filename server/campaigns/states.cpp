#include "server/campaigns/states.hpp"

#include <fmt/format.h>

namespace promptherd {
namespace {

std::optional<std::int64_t> chunk_of(Database& db, CampaignId campaign, std::optional<std::int64_t> prompt) {
  return db.integer("SELECT chunk_index FROM prompts WHERE campaign_id = ?1 AND prompt_index = ?2", {campaign, prompt});
}

}  // namespace

std::optional<std::int64_t> next_prompt_in(Database& db, CampaignId campaign, std::string_view state,
                                           std::int64_t first) {
  if (state == "done") {
    return db.integer("SELECT min(prompt_index) FROM results WHERE campaign_id = ?1 AND prompt_index >= ?2",
                      {campaign, first});
  }
  // The first such chunk may have its prompts before `first`.
  for (auto chunk = chunk_of(db, campaign, first); chunk && (chunk = next_chunk_with(db, campaign, state, *chunk));
       ++*chunk) {
    const auto found = db.integer(R"sql(
      SELECT prompt_index FROM chunks c CROSS JOIN prompts p ON p.campaign_id = ?1
      WHERE c.campaign_id = ?1 AND c.chunk_index = ?2 AND prompt_index >= max(first_prompt, ?3)
        AND prompt_index < first_prompt + size AND state = ?4
      ORDER BY prompt_index LIMIT 1)sql",
                                  {campaign, *chunk, first, state});
    if (found) return found;
  }
  return std::nullopt;
}

std::optional<std::int64_t> next_chunk_with(Database& db, CampaignId campaign, std::string_view state,
                                            std::int64_t first) {
  const auto next = [&](std::string_view source, std::string_view condition) {
    return db.integer(
        fmt::format("SELECT chunk_index FROM {} WHERE campaign_id = ?1 AND chunk_index >= ?2 AND {} "
                    "AND chunk_index < (SELECT chunks FROM campaigns WHERE id = ?1) ORDER BY chunk_index LIMIT 1",
                    source, condition),
        {campaign, first});
  };
  constexpr std::string_view leased = "leases l INDEXED BY open_leases_by_chunk";
  if (state == "failed") return next("chunks INDEXED BY failed_chunks", "failed > 0");
  if (state == "cancelled") return next("chunks INDEXED BY cancelled_chunks", "cancelled > 0");
  if (state == "running") return next(leased, "outcome IS NULL");
  if (state == "done") {
    const auto start =
        db.integer("SELECT first_prompt FROM chunks WHERE campaign_id = ?1 AND chunk_index = ?2", {campaign, first});
    return start ? chunk_of(db, campaign, next_prompt_in(db, campaign, state, *start)) : std::nullopt;
  }
  const auto waiting = next("chunks INDEXED BY waiting_chunks", chunk_is_waiting);
  const auto held_up = next(leased,
                            "outcome IS NULL AND (SELECT pending > 0 FROM chunks c "
                            "WHERE c.campaign_id = ?1 AND c.chunk_index = l.chunk_index)");
  const auto awaiting = next("chunks INDEXED BY awaiting_chunks", "awaited > 0 AND pending > 0");
  return std::min({waiting, held_up, awaiting},
                  [](const auto& a, const auto& b) { return a.value_or(INT64_MAX) < b.value_or(INT64_MAX); });
}

std::optional<std::int64_t> newest_result(Database& db, CampaignId campaign) {
  return db.integer(
      "SELECT prompt_index FROM results INDEXED BY results_by_arrival WHERE campaign_id = ?1 ORDER BY rowid DESC",
      {campaign});
}

}  // namespace promptherd
