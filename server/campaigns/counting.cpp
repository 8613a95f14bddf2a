#include "server/campaigns/counting.hpp"

#include <fmt/format.h>

#include "common/base/error.hpp"

namespace promptherd {

std::int64_t move_prompts(Database& db, Transition transition, std::string_view changes, std::string_view condition,
                          SqlValues values) {
  constexpr std::array names = {"pending", "running", "done", "failed", "cancelled"};
  const std::string sql = fmt::format(
      "UPDATE OR FAIL prompts SET state = '{}', lease_id = NULL{} WHERE state = '{}' AND {} "
      "RETURNING campaign_id, chunk_index",
      names.at(static_cast<std::size_t>(transition.to)), changes, names.at(static_cast<std::size_t>(transition.from)),
      condition);
  Tally tally;
  std::int64_t count = 0;
  for (Rows rows = db.query(sql, values); rows.next(); ++count)
    tally.add(rows.integer("campaign_id"), rows.integer("chunk_index"), transition);
  tally.apply(db);
  return count;
}

void Tally::add(CampaignId campaign, std::int64_t chunk, Transition transition, std::int64_t count) {
  for (Changes* changes : {&chunks_[{campaign, chunk}], &campaigns_[campaign]}) {
    changes->at(static_cast<std::size_t>(transition.from)) -= count;
    changes->at(static_cast<std::size_t>(transition.to)) += count;
  }
}

void Tally::apply_to_chunks(Database& db) {
  for (const auto& [place, by] : std::exchange(chunks_, {})) {
    const auto found =
        db.run(R"sql(UPDATE OR FAIL chunks SET pending = pending + ?1, running = running + ?2, done = done + ?3,
                                           failed = failed + ?4, cancelled = cancelled + ?5
                 WHERE campaign_id = ?6 AND chunk_index = ?7)sql",
               {by[0], by[1], by[2], by[3], by[4], place.first, place.second});
    ensure(found == 1, "every prompt has a chunk");
  }
}

void Tally::apply(Database& db) {
  apply_to_chunks(db);
  for (const auto& [id, by] : std::exchange(campaigns_, {})) {
    db.run(R"sql(UPDATE OR FAIL campaigns SET pending = pending + ?1, running = running + ?2, done = done + ?3,
                                              failed = failed + ?4, cancelled = cancelled + ?5
                 WHERE id = ?6)sql",
           {by[0], by[1], by[2], by[3], by[4], id});
  }
}

}  // namespace promptherd
