#include "server/fleet/pool_health.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace promptherd {
namespace {

constexpr std::array<std::string_view, 3> trouble_names = {"limit", "interrupted", "broken"};

std::string_view name_of_trouble(Trouble trouble) { return trouble_names.at(static_cast<std::size_t>(trouble)); }

PoolHealth trouble_from(const Rows& row) {
  return {Breaker{static_cast<int>(row.integer("failures")), row.text("reason"), row.time("failed_at")},
          static_cast<Trouble>(std::ranges::find(trouble_names, row.text("kind")) - trouble_names.begin())};
}

// One for each kind that still counts, the latest first.
std::vector<PoolHealth> load_troubles(Database& db, const Pool& pool) {
  return db.collect(trouble_from, R"sql(
    SELECT * FROM pool_troubles t WHERE pool = ?1 AND config_digest = ?2 AND NOT EXISTS (
      SELECT 1 FROM jobs j JOIN workers w ON w.job_id = j.id
      WHERE j.pool = ?1 AND j.created_at > t.failed_at AND w.reports > 0)
    ORDER BY failed_at DESC)sql",
                    {pool.name, pool.digest});
}

}  // namespace

TimePoint PoolHealth::next_try() const {
  const TimePoint own = is_blocked() ? breaker.next_try() : breaker.failed_at + backoff(breaker.failures, 1s, 1min);
  return std::max(own, not_before);
}

PoolHealth load_pool_health(Database& db, const Pool& pool) {
  const std::vector<PoolHealth> troubles = load_troubles(db, pool);
  if (troubles.empty()) return {};
  const auto block = std::ranges::find_if(troubles, &PoolHealth::is_blocked);
  PoolHealth health = block == troubles.end() ? troubles.front() : *block;
  health.not_before = troubles.front().next_try();
  return health;
}

void record_trouble(Database& db, const Pool& pool, Trouble trouble, const std::string& reason, TimePoint job_created,
                    TimePoint now) {
  const std::vector<PoolHealth> troubles = load_troubles(db, pool);
  const auto same = std::ranges::find(troubles, trouble, &PoolHealth::trouble);
  Breaker breaker = same == troubles.end() ? Breaker() : same->breaker;
  breaker.record_failure(job_created, reason, now);
  db.run(R"sql(INSERT OR REPLACE INTO pool_troubles (pool, failures, kind, reason, failed_at, config_digest)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6))sql",
         {pool.name, breaker.failures, name_of_trouble(trouble), breaker.reason, breaker.failed_at, pool.digest});
}

void clear_limit(Database& db, const std::string& pool) {
  db.run("DELETE FROM pool_troubles WHERE pool = ?1 AND kind = ?2", {pool, name_of_trouble(Trouble::limit)});
}

void clear_trouble(Database& db, const std::string& pool) {
  db.run("DELETE FROM pool_troubles WHERE pool = ?1", {pool});
}

}  // namespace promptherd
