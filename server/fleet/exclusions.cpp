#include "server/fleet/exclusions.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "common/base/text.hpp"
#include "server/campaigns/hand_out.hpp"
#include "server/campaigns/hosts.hpp"

namespace promptherd {
namespace {

// Workers name their own hosts, and the names go into what is submitted.
bool is_plain_host_name(const std::string& name) {
  return !name.empty() && name.front() != '-' && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
}

// The pool's jobs that could serve the same campaigns as its next one, oldest first.
std::vector<const Job*> peers_among(const Pool& pool, std::span<const Job> jobs) {
  std::vector<const Job*> peers;
  for (const Job& job : jobs) {
    if (job.pool == pool.name && job.gpus_per_engine == pool.gpus_per_engine && !job.cancelled && !job.gone_since)
      peers.push_back(&job);
  }
  return peers;
}

// Leaves out the hosts that `earlier`, if there is one, does not have.
ExcludedHosts also_excluded_by(Database& db, const Campaign& campaign, const std::optional<ExcludedHosts>& earlier,
                               TimePoint now) {
  ExcludedHosts hosts;
  for (const HostHealth& health : health_of_hosts(db, campaign.id)) {
    if (!health.is_excluded() || (earlier && !earlier->contains(health.host))) continue;
    ExcludedHost host = earlier ? earlier->at(health.host) : ExcludedHost{.failures = health.exclusion.failures};
    host.is_due |= !health.is_resting(now);
    host.failures = std::min(host.failures, health.exclusion.failures);
    hosts[health.host] = host;
  }
  return hosts;
}

// A job that is replaced loses its place in the queue. The time that it is given first doubles with each failed probe,
// well beyond the pause between two probes, so that it outlasts any queue in the end.
bool is_worth_a_job(const ExcludedHosts& hosts, const std::string& name, Duration queued_for) {
  const auto found = hosts.find(name);
  if (found == hosts.end()) return true;
  const ExcludedHost& host = found->second;
  const Duration patience = backoff(host.failures - Breaker::threshold + 1, 30s, std::chrono::days(30));
  return host.is_due && !host.has_worker && queued_for >= patience;
}

}  // namespace

ExcludedHosts find_excluded_hosts(Database& db, const Pool& pool, TimePoint now) {
  std::optional<ExcludedHosts> common;
  for_each_active_campaign(db, pool.name, [&](const Campaign& campaign) {
    const bool waits = campaign.spec.gpus_per_engine == pool.gpus_per_engine && may_load(campaign, now) &&
                       waiting_chunks(db, campaign.id, 1) > 0;
    if (waits) common = also_excluded_by(db, campaign, common, now);
    return !common || !common->empty();
  });
  ExcludedHosts hosts = common.value_or(ExcludedHosts());
  for (auto& [name, host] : hosts) {
    host.has_worker = db.has_row(R"sql(
      SELECT 1 FROM workers w INDEXED BY running_workers JOIN jobs j ON j.id = w.job_id
      WHERE w.state = 'running' AND w.host = ?1 AND j.pool = ?2 AND j.gpus_per_engine = ?3 AND j.cancelled_at IS NULL)sql",
                                 {name, pool.name, pool.gpus_per_engine});
  }
  return hosts;
}

std::vector<std::string> hosts_to_avoid(const Pool& pool, const ExcludedHosts& hosts, std::span<const Job> jobs) {
  const std::vector<const Job*> peers = peers_among(pool, jobs);
  std::vector<std::string> names;
  for (const auto& entry : hosts) {
    const std::string& name = entry.first;
    const auto may_land = [&](const Job* job) { return job->awaits_worker() && !is_listed(name, job->excluded_hosts); };
    const bool needs_probe = entry.second.is_due && !entry.second.has_worker && std::ranges::none_of(peers, may_land);
    if (!needs_probe && is_plain_host_name(name)) names.push_back(name);
  }
  return names;
}

bool all_jobs_avoid_hosts(const Pool& pool, std::span<const Job> jobs) {
  const std::vector<const Job*> peers = peers_among(pool, jobs);
  return !peers.empty() && std::ranges::all_of(peers, [](const Job* job) {
    return job->state == "queued" && !job->excluded_hosts.empty();
  });
}

PoolPlan plan_probe_job(const Pool& pool, const ExcludedHosts& hosts, std::span<const Job> jobs,
                        const PoolHealth& health, TimePoint now) {
  if (!all_jobs_avoid_hosts(pool, jobs) || (health.breaker.failures > 0 && now < health.next_try())) return {};
  const std::vector<const Job*> peers = peers_among(pool, jobs);
  const Job& newest = *peers.back();
  const bool is_wanted = std::ranges::any_of(newest.excluded_hosts, [&](const std::string& name) {
    return is_worth_a_job(hosts, name, now - newest.created_at) &&
           std::ranges::all_of(peers, [&](const Job* job) { return is_listed(name, job->excluded_hosts); });
  });
  if (!is_wanted) return {};
  if (std::ranges::count(jobs, pool.name, &Job::pool) < pool.max_jobs) return {.submit = 1, .pool = pool};
  const bool room_is_coming =
      std::ranges::any_of(jobs, [&](const Job& job) { return job.pool == pool.name && job.cancelled; });
  return room_is_coming ? PoolPlan() : PoolPlan{.cancel = {newest.id}};
}

}  // namespace promptherd
