#include "server/campaigns/hosts.hpp"

#include <algorithm>

#include "server/campaigns/counting.hpp"
#include "server/campaigns/states.hpp"

namespace promptherd {

using enum PromptState;

namespace {

HostStanding standing_from(const Rows& row) {
  return {
      row.text("host"),         row.integer("tolerance"),
      row.time("succeeded_at"), {static_cast<int>(row.integer("failures")), row.text("reason"), row.time("failed_at")},
      row.flag("gpu_failed"),   row.integer("probes")};
}

void save(Database& db, CampaignId campaign, const HostStanding& standing) {
  const Breaker& exclusion = standing.exclusion;
  db.run(R"sql(INSERT OR REPLACE INTO hosts (campaign_id, host, tolerance, succeeded_at, failures, reason, failed_at,
                                             gpu_failed, probes)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))sql",
         {campaign, standing.host, standing.tolerance, standing.succeeded_at, exclusion.failures, exclusion.reason,
          exclusion.failed_at, standing.gpu_failed, standing.probes});
}

void refund(Database& db, CampaignId campaign, const HostStanding& standing, TimePoint now) {
  const bool works_elsewhere = std::ranges::any_of(host_standings(db, campaign), [&](const HostStanding& other) {
    return other.host != standing.host && !other.is_suspect();
  });
  move_prompts(db, {failed, pending}, "", R"sql(campaign_id = ?1 AND prompt_index IN (
    SELECT prompt_index FROM attempts INDEXED BY doubted_attempts WHERE campaign_id = ?1 AND host = ?2 AND in_doubt))sql",
               {campaign, standing.host});
  db.run(R"sql(
    UPDATE prompts SET attempts = attempts - owed, failures = failures - owed, refunded_at = ?3
    FROM (SELECT p.rowid AS place, count(*) AS owed
          FROM attempts INDEXED BY doubted_attempts CROSS JOIN prompts p USING (campaign_id, prompt_index)
          WHERE campaign_id = ?1 AND host = ?2 AND in_doubt GROUP BY prompt_index)
    WHERE prompts.rowid = place)sql",
         {campaign, standing.host, now});
  db.run(
      "UPDATE attempts INDEXED BY doubted_attempts SET in_doubt = 0, fault = ?3 "
      "WHERE campaign_id = ?1 AND host = ?2 AND in_doubt",
      {campaign, standing.host, works_elsewhere || standing.gpu_failed ? "host" : "engine"});
}

}  // namespace

HostStanding standing_of_host(Database& db, CampaignId campaign, const std::string& host) {
  Rows row = db.query("SELECT * FROM hosts WHERE campaign_id = ?1 AND host = ?2", {campaign, host});
  return row.next() ? standing_from(row) : HostStanding{host};
}

std::vector<HostStanding> host_standings(Database& db, CampaignId campaign) {
  std::vector<HostStanding> standings;
  for (Rows rows = db.query("SELECT * FROM hosts WHERE campaign_id = ?1", {campaign}); rows.next();) {
    standings.push_back(standing_from(rows));
  }
  return standings;
}

std::optional<TimePoint> blocked_until(const std::vector<HostStanding>& standings) {
  const auto blocks = [](const HostStanding& standing) {
    return standing.is_excluded() && (!standing.gpu_failed || standing.exclusion.failures > Breaker::threshold);
  };
  if (standings.empty() || !std::ranges::all_of(standings, blocks)) return std::nullopt;
  TimePoint first = TimePoint::max();
  for (const HostStanding& standing : standings) first = std::min(first, standing.exclusion.next_try());
  return first;
}

void note_host_success(Database& db, const LeaseRecord& lease, TimePoint now) {
  const HostStanding before = standing_of_host(db, lease.campaign, lease.host);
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
  HostStanding standing = standing_of_host(db, lease.campaign, lease.host);
  if (standing.is_suspect()) {
    const bool counts = lease.probe && !standing.is_resting(now);
    if (counts) ++standing.probes;
    if (counts &&
        (lease.control || (standing.probes >= probes_without_control && !newest_result(db, lease.campaign)))) {
      standing.exclusion = {standing.exclusion.failures + 1, error, now};
      standing.probes = 0;
    }
  } else {
    const auto doubted = db.integer(R"sql(
      SELECT count(DISTINCT prompt_index) FROM attempts INDEXED BY doubted_attempts
      WHERE campaign_id = ?1 AND host = ?2 AND in_doubt)sql",
                                    {lease.campaign, lease.host});
    if (doubted < standing.tolerance) return;
    standing.exclusion = {Breaker::threshold - 1, error, now};  // One failed round of probes short of exclusion.
  }
  save(db, lease.campaign, standing);
  refund(db, lease.campaign, standing, now);
}

void note_gpu_fault(Database& db, CampaignId campaign, const std::string& host, const std::string& fault,
                    TimePoint now) {
  HostStanding standing = standing_of_host(db, campaign, host);
  // Several GPUs that fail together are one failure.
  const int failures = standing.exclusion.failures + (standing.is_resting(now) ? 0 : 1);
  standing.exclusion = {std::max(failures, Breaker::threshold), fault, now};
  standing.gpu_failed = true;
  save(db, campaign, standing);
  refund(db, campaign, standing, now);
}

void end_exclusions(Database& db, CampaignId campaign) {
  db.run("DELETE FROM hosts WHERE campaign_id = ?1 AND failures > 0", {campaign});
}

}  // namespace promptherd
