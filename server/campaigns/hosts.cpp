#include "server/campaigns/hosts.hpp"

#include <algorithm>

#include "server/campaigns/counting.hpp"
#include "server/campaigns/states.hpp"

namespace promptherd {

using enum PromptState;

namespace {

HostHealth health_from(const Rows& row) {
  return {
      row.text("host"),         row.integer("tolerance"),
      row.time("succeeded_at"), {static_cast<int>(row.integer("failures")), row.text("reason"), row.time("failed_at")},
      row.flag("gpu_failed"),   row.integer("probes")};
}

void save(Database& db, CampaignId campaign, const HostHealth& health) {
  const Breaker& exclusion = health.exclusion;
  db.run(R"sql(INSERT OR REPLACE INTO hosts (campaign_id, host, tolerance, succeeded_at, failures, reason, failed_at,
                                             gpu_failed, probes)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))sql",
         {campaign, health.host, health.tolerance, health.succeeded_at, exclusion.failures, exclusion.reason,
          exclusion.failed_at, health.gpu_failed, health.probes});
}

void refund(Database& db, CampaignId campaign, const HostHealth& health, TimePoint now) {
  const bool works_elsewhere = std::ranges::any_of(health_of_hosts(db, campaign), [&](const HostHealth& other) {
    return other.host != health.host && !other.is_suspect();
  });
  move_prompts(db, {failed, pending}, "", R"sql(campaign_id = ?1 AND prompt_index IN (
    SELECT prompt_index FROM attempts INDEXED BY doubted_attempts WHERE campaign_id = ?1 AND host = ?2 AND in_doubt))sql",
               {campaign, health.host});
  db.run(R"sql(
    UPDATE prompts SET attempts = attempts - owed, failures = failures - owed, refunded_at = ?3
    FROM (SELECT p.rowid AS place, count(*) AS owed
          FROM attempts INDEXED BY doubted_attempts CROSS JOIN prompts p USING (campaign_id, prompt_index)
          WHERE campaign_id = ?1 AND host = ?2 AND in_doubt GROUP BY prompt_index)
    WHERE prompts.rowid = place)sql",
         {campaign, health.host, now});
  db.run(
      "UPDATE attempts INDEXED BY doubted_attempts SET in_doubt = 0, fault = ?3 "
      "WHERE campaign_id = ?1 AND host = ?2 AND in_doubt",
      {campaign, health.host, works_elsewhere || health.gpu_failed ? "host" : "engine"});
}

}  // namespace

HostHealth health_of_host(Database& db, CampaignId campaign, const std::string& host) {
  Rows row = db.query("SELECT * FROM hosts WHERE campaign_id = ?1 AND host = ?2", {campaign, host});
  return row.next() ? health_from(row) : HostHealth{host};
}

std::vector<HostHealth> health_of_hosts(Database& db, CampaignId campaign) {
  return db.collect(health_from, "SELECT * FROM hosts WHERE campaign_id = ?1", {campaign});
}

std::optional<TimePoint> blocked_until(const std::vector<HostHealth>& hosts) {
  const auto blocks = [](const HostHealth& health) {
    return health.is_excluded() && (!health.gpu_failed || health.exclusion.failures > Breaker::threshold);
  };
  if (hosts.empty() || !std::ranges::all_of(hosts, blocks)) return std::nullopt;
  TimePoint first = TimePoint::max();
  for (const HostHealth& health : hosts) first = std::min(first, health.exclusion.next_try());
  return first;
}

void note_host_success(Database& db, const LeaseRecord& lease, TimePoint now) {
  const HostHealth before = health_of_host(db, lease.campaign, lease.host);
  // What another GPU of the host had in hand is no probe.
  if (before.gpu_failed && lease.started_at <= before.exclusion.failed_at) return;
  const std::int64_t tolerance =
      before.is_suspect() ? std::min(2 * before.tolerance, std::int64_t{1} << 20U) : before.tolerance;
  save(db, lease.campaign, {lease.host, tolerance, now});
  db.run(
      "UPDATE attempts INDEXED BY doubted_attempts SET in_doubt = 0 WHERE campaign_id = ?1 AND host = ?2 AND in_doubt",
      {lease.campaign, lease.host});
}

void review_host(Database& db, const LeaseRecord& lease, const std::string& error, TimePoint now) {
  HostHealth health = health_of_host(db, lease.campaign, lease.host);
  if (health.is_suspect()) {
    const bool counts = lease.probe && !health.is_resting(now);
    if (counts) ++health.probes;
    if (counts && (lease.control || (health.probes >= probes_without_control && !newest_result(db, lease.campaign)))) {
      health.exclusion = {health.exclusion.failures + 1, error, now};
      health.probes = 0;
    }
  } else {
    const auto doubted = db.integer(R"sql(
      SELECT count(DISTINCT prompt_index) FROM attempts INDEXED BY doubted_attempts
      WHERE campaign_id = ?1 AND host = ?2 AND in_doubt)sql",
                                    {lease.campaign, lease.host});
    if (doubted < health.tolerance) return;
    health.exclusion = {Breaker::threshold - 1, error, now};  // One failed round of probes short of exclusion.
  }
  save(db, lease.campaign, health);
  refund(db, lease.campaign, health, now);
}

void note_gpu_fault(Database& db, CampaignId campaign, const std::string& host, const std::string& fault,
                    TimePoint now) {
  HostHealth health = health_of_host(db, campaign, host);
  // Several GPUs that fail together are one failure.
  const int failures = health.exclusion.failures + (health.is_resting(now) ? 0 : 1);
  health.exclusion = {std::max(failures, Breaker::threshold), fault, now};
  health.gpu_failed = true;
  save(db, campaign, health);
  refund(db, campaign, health, now);
}

void end_exclusions(Database& db, CampaignId campaign) {
  db.run("DELETE FROM hosts WHERE campaign_id = ?1 AND failures > 0", {campaign});
}

}  // namespace promptherd
