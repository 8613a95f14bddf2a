// How each host fares with a campaign.
//
// A broken node fails every prompt at once, and so does a broken engine, but neither is the prompts' fault. So a host's
// failures since its last success are held in doubt. When too many different prompts are among them, all are refunded
// and the host gets nothing but probes, which are leases of one prompt each. The first is a prompt from elsewhere in
// the campaign, in case the failures came from a stretch of bad ones. The next is a control: a prompt that is done
// already, whose second result is dropped. While none is done, a few more from elsewhere take its place.
//
// A success clears the host. If a whole round of probes fails, it is excluded, and has further rounds at growing
// intervals. If that is true of every host that has tried, the campaign is blocked.
//
// A GPU that reports a fault excludes its host at once. That says nothing of other hosts, so it blocks no campaign
// unless the probe fails too.
#pragma once

#include <string>
#include <vector>

#include "server/campaigns/leases.hpp"

namespace promptherd {

// It doubles each time that a host recovers, so that a long stretch of bad prompts is got through.
inline constexpr std::int64_t first_tolerance = 16;

inline constexpr std::int64_t probes_without_control = 8;

struct HostHealth {
  bool is_suspect() const { return exclusion.failures > 0; }  // It gets nothing but probes.
  bool is_excluded() const { return exclusion.is_open(); }
  bool is_resting(TimePoint now) const { return is_excluded() && !exclusion.is_due(now); }

  std::string host;
  std::int64_t tolerance = first_tolerance;
  TimePoint succeeded_at{};
  Breaker exclusion{};
  bool gpu_failed = false;  // The exclusion began with that.
  std::int64_t probes = 0;  // Those of this round that have failed.
};

HostHealth health_of_host(Database& db, CampaignId campaign, const std::string& host);

// Of the hosts that have succeeded or were excluded.
std::vector<HostHealth> health_of_hosts(Database& db, CampaignId campaign);

// When the first of them may probe, if all are excluded.
std::optional<TimePoint> blocked_until(const std::vector<HostHealth>& hosts);

// The failures that were in doubt stay with their prompts.
void note_host_success(Database& db, const LeaseRecord& lease, TimePoint now);

// After a failure that is in doubt has been recorded, or a control has failed. May refund it with the others.
void review_host(Database& db, const LeaseRecord& lease, const std::string& error, TimePoint now);

// Excludes the host, and refunds the failures there that were in doubt.
void note_gpu_fault(Database& db, CampaignId campaign, const std::string& host, const std::string& fault,
                    TimePoint now);

// For a person who has mended something: every host may probe at once.
void end_exclusions(Database& db, CampaignId campaign);

}  // namespace promptherd
