#include "server/hooks/deliveries.hpp"

namespace promptherd {
namespace {

// Attempts beyond the hook's own limit, for those that the end of a server cut off.
constexpr int spare_attempts = 2;

void drop_if_orphaned(Database& db, std::int64_t id) {
  db.run(R"sql(DELETE FROM deliveries WHERE id = ?1 AND state <> 'pending'
               AND NOT EXISTS (SELECT 1 FROM campaigns c WHERE c.id = campaign_id))sql",
         {id});
}

Delivery count_attempt(Database& db, std::int64_t id) {
  Rows row = db.query("UPDATE deliveries SET attempts = attempts + 1 WHERE id = ?1 RETURNING *", {id});
  row.next();
  return {.id = id,
          .campaign = row.integer("campaign_id"),
          .event_id = row.text("event_id"),
          .event = row.text("event"),
          .payload = row.text("payload"),
          .kind = row.text("kind"),
          .target = row.text("target"),
          .folder = row.text("folder"),
          .timeout = Duration(row.integer("timeout_ms")),
          .attempts = static_cast<int>(row.integer("attempts")),
          .max_attempts = static_cast<int>(row.integer("max_attempts"))};
}

}  // namespace

std::vector<std::int64_t> due_deliveries(Database& db, TimePoint now) {
  // SQLite takes a bare column from the row that min() chose.
  Rows rows = db.query(R"sql(
    SELECT min(id) AS first, next_try_at FROM deliveries WHERE state = 'pending'
    GROUP BY campaign_id, kind ORDER BY next_try_at)sql");
  std::vector<std::int64_t> ids;
  while (rows.next() && rows.time("next_try_at") <= now) ids.push_back(rows.integer("first"));
  return ids;
}

std::optional<Delivery> begin_delivery(Database& db, std::int64_t id) {
  constexpr std::string_view give_up_sql = R"sql(
    UPDATE deliveries SET state = 'failed', error = 'the server ended during each of its last attempts'
    WHERE id = ?1 AND attempts >= max_attempts + ?2)sql";
  if (db.run(give_up_sql, {id, spare_attempts}) == 0) return count_attempt(db, id);
  drop_if_orphaned(db, id);
  return std::nullopt;
}

void end_delivery(Database& db, const Delivery& delivery, const DeliveryOutcome& outcome, TimePoint now) {
  const char* state = outcome.may_pass && delivery.attempts < delivery.max_attempts ? "pending" : "failed";
  if (outcome.error.empty()) state = "delivered";
  const Duration pause = backoff(2 * delivery.attempts - 1, 1s, 10min);  // Four times as long each time.
  db.run("UPDATE deliveries SET state = ?2, error = ?3, output = ?4, next_try_at = ?5 WHERE id = ?1",
         {delivery.id, state, text_or_null(outcome.error), text_or_null(outcome.output), now + pause});
  drop_if_orphaned(db, delivery.id);
}

}  // namespace promptherd
