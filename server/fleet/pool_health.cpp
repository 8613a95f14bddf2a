#include "server/fleet/pool_health.hpp"

#include <algorithm>
#include <array>

namespace promptherd {
namespace {

constexpr std::array<std::string_view, 3> trouble_names = {"limit", "interrupted", "broken"};

}  // namespace

TimePoint PoolHealth::next_try() const {
  return is_blocked() ? breaker.next_try() : breaker.failed_at + backoff(breaker.failures, 1s, 1min);
}

PoolHealth load_pool_health(Database& db, const Pool& pool) {
  Rows row = db.query(R"sql(
    SELECT * FROM pool_troubles t WHERE pool = ?1 AND config_digest = ?2 AND NOT EXISTS (
      SELECT 1 FROM jobs j JOIN workers w ON w.job_id = j.id
      WHERE j.pool = ?1 AND j.created_at > t.failed_at AND w.reports > 0))sql",
                      {pool.name, pool.digest});
  if (!row.next()) return {};
  return {{static_cast<int>(row.integer("failures")), row.text("reason"), row.time("failed_at")},
          static_cast<Trouble>(std::ranges::find(trouble_names, row.text("kind")) - trouble_names.begin())};
}

void record_trouble(Database& db, const Pool& pool, Trouble trouble, const std::string& reason, TimePoint job_created,
                    TimePoint now) {
  PoolHealth health = load_pool_health(db, pool);
  if (health.breaker.failures > 0 && job_created <= health.breaker.failed_at) return;
  if (trouble != health.trouble) health.breaker = {};
  health.breaker.record_failure(job_created, reason, now);
  db.run(R"sql(INSERT OR REPLACE INTO pool_troubles (pool, failures, kind, reason, failed_at, config_digest)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6))sql",
         {pool.name, health.breaker.failures, trouble_names.at(static_cast<std::size_t>(trouble)), reason, now,
          pool.digest});
}

void clear_trouble(Database& db, const std::string& pool) {
  db.run("DELETE FROM pool_troubles WHERE pool = ?1", {pool});
}

}  // namespace promptherd
