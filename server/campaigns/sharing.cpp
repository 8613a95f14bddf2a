#include "server/campaigns/sharing.hpp"

#include <algorithm>

#include "server/campaigns/counting.hpp"
#include "server/campaigns/hosts.hpp"

namespace promptherd {

using enum PromptState;

namespace {

constexpr std::int64_t max_takers = 16;

// Less work than this is done before another worker could have it.
constexpr Duration least_worth_moving = 20ms;

std::optional<double> prompts_per_second(const Campaign& campaign, const wire::SyncRequest& request) {
  if (request.prompt_ms > 0 && request.capacity > 0 && request.engine_key == campaign.engine_key)
    return request.capacity / in_seconds(Duration(request.prompt_ms));
  const auto together = campaign.pace.per_second();
  if (!together) return std::nullopt;
  return *together / static_cast<double>(std::max<std::int64_t>(campaign.worker_count, 1));
}

// Empty if the worker cannot have this campaign's engine at all, or nobody knows how long that takes.
std::optional<Duration> time_to_first_result(const Rows& worker, const Campaign& campaign) {
  if (worker.flag("engine_ready") && worker.text_or_empty("engine_key") == campaign.engine_key)
    return Duration(worker.integer("prompt_ms"));
  if (worker.has("engine_keys") || campaign.loading.failures > 0 || campaign.load_time == 0s) return std::nullopt;
  return 2 * campaign.load_time + 1s;  // It should compute for as long as it loads.
}

}  // namespace

std::int64_t prompts_per_lease(const Campaign& campaign, const wire::SyncRequest& request, std::int64_t wanted) {
  const auto rate = prompts_per_second(campaign, request);
  if (campaign.spec.chunk_size || !campaign.spec.outputs.empty() || !rate) return INT32_MAX;
  const auto by_time = static_cast<std::int64_t>(std::min(*rate * in_seconds(lease_length), 1e9));
  // Towards the end leases shrink, so that all workers run out together.
  const std::int64_t workers = campaign.worker_count;
  return std::max(wanted, workers < 2 ? by_time : std::min(by_time, campaign.counts.pending / (2 * workers)));
}

std::int64_t count_takers(Database& db, const Campaign& campaign, WorkerId except, Duration time) {
  Rows rows = db.query(R"sql(
    SELECT j.pool, j.engine_keys, w.host, w.engine_key, w.engine_ready, w.prompt_ms
    FROM workers w INDEXED BY idle_workers CROSS JOIN jobs j ON j.id = w.job_id
    WHERE w.idle AND w.state = 'running' AND w.id <> ?1 AND j.cancelled_at IS NULL LIMIT ?2)sql",
                       {except, 16 * max_takers});
  std::int64_t takers = 0;
  while (takers < max_takers && rows.next()) {
    const auto needed = time_to_first_result(rows, campaign);
    if (needed && *needed < time && campaign.uses(rows.text("pool")) &&
        !health_of_host(db, campaign.id, rows.text("host")).is_suspect()) {
      ++takers;
    }
  }
  return takers;
}

int prompts_to_give_back(Database& db, const Campaign& campaign, const wire::SyncRequest& request) {
  if (request.spare <= 0) return 0;
  const std::int64_t spare = request.spare;
  const std::int64_t batches = 2 + (spare - 1) / std::max(request.capacity, 1);  // With the one in flight.
  const Duration time_left = batches * std::clamp<Duration>(Duration(request.prompt_ms), {}, 24h);
  if (time_left < least_worth_moving) return 0;
  const std::int64_t takers = count_takers(db, campaign, request.worker, time_left);
  return static_cast<int>(spare - spare / (takers + 1));
}

void take_back_prompts(Database& db, const LeaseRecord& lease, const wire::Release& release, TimePoint now) {
  const std::string given = dump_json(release.prompts);
  const std::int64_t count =
      move_prompts(db, {running, pending}, "", "lease_id = ?1 AND prompt_index IN (SELECT value FROM json_each(?2))",
                   {lease.id, given});
  if (count == 0) return;
  divide_chunk(db, lease.campaign, lease.chunk);
  // A lease that keeps nothing stays on record with what it had.
  const std::int64_t shortened = db.run(R"sql(
    UPDATE leases SET prompts = kept
    FROM (SELECT json_group_array(value) AS kept FROM json_each((SELECT prompts FROM leases WHERE id = ?1))
          WHERE value NOT IN (SELECT value FROM json_each(?2)))
    WHERE id = ?1 AND kept <> '[]')sql",
                                        {lease.id, given});
  if (shortened == 0) take_back_lease(db, lease.id, "released", "another worker took its prompts over", now);
  settle_lease(db, lease.id, now);
}

}  // namespace promptherd
