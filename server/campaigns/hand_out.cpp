#include "server/campaigns/hand_out.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "server/campaigns/counting.hpp"
#include "server/campaigns/fairness.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/losses.hpp"
#include "server/campaigns/pilot.hpp"
#include "server/campaigns/prefix_queue.hpp"
#include "server/campaigns/probes.hpp"
#include "server/campaigns/sharing.hpp"

namespace promptherd {
namespace {

// Bounds one reply, whatever a worker asks for.
constexpr int max_want = 4096;

struct Offer {
  Campaign campaign;
  Portion first;
};

// Whether a worker on a host in good standing will come for the campaign's next chunk.
bool is_served_elsewhere(Database& db, const Campaign& campaign, const std::string& host) {
  Rows rows = db.query(R"sql(
    SELECT j.pool FROM workers w JOIN jobs j ON j.id = w.job_id
    WHERE w.state = 'running' AND w.host <> ?2 AND w.engine_key = ?3 AND j.cancelled_at IS NULL
      AND NOT EXISTS (SELECT 1 FROM hosts h WHERE campaign_id = ?1 AND h.host = w.host AND failures > 0))sql",
                       {campaign.id, host, campaign.engine_key});
  while (rows.next()) {
    if (campaign.uses(rows.text("pool"))) return true;
  }
  return false;
}

std::optional<Portion> next_portion(Database& db, const Campaign& campaign, const Worker& worker) {
  if (campaign.piloting) return next_pilot_portion(db, campaign);
  static const std::string sql = fmt::format(R"sql(
    SELECT chunk_index, first_prompt, size, pending, divided, failed_on FROM chunks INDEXED BY waiting_chunks
    WHERE campaign_id = ?1 AND {} ORDER BY chunk_index)sql",
                                             chunk_is_waiting);
  Rows chunks = db.query(sql, {campaign.id});
  std::optional<bool> has_alternative;
  while (chunks.next()) {
    if (chunks.has("failed_on") && chunks.text("failed_on") == worker.host) {
      if (!has_alternative) has_alternative = is_served_elsewhere(db, campaign, worker.host);
      if (*has_alternative) continue;
    }
    const std::int64_t first = chunks.integer("first_prompt");
    const Portion whole{.chunk = chunks.integer("chunk_index"),
                        .first = first,
                        .end = first + chunks.integer("size"),
                        .divided = chunks.flag("divided"),
                        .pending = chunks.integer("pending")};
    if (const auto queued = next_queued_portion(db, campaign.id, whole, worker.id)) return queued;
    const auto suspect = db.integer(R"sql(
      SELECT prompt_index FROM prompts
      WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending' AND losses >= ?4)sql",
                                    {campaign.id, whole.first, whole.end, losses_before_isolation});
    return suspect ? Portion{whole.chunk, *suspect, *suspect + 1, true} : whole;
  }
  return std::nullopt;
}

std::optional<Portion> first_portion(Database& db, const Campaign& campaign, const Worker& worker,
                                     const wire::SyncRequest& request, TimePoint now) {
  if (campaign.paused || campaign.counts.pending == 0 || !campaign.uses(worker.pool)) return std::nullopt;
  if (campaign.spec.gpus_per_engine != worker.gpus) return std::nullopt;
  if (worker.engine_keys && !worker.engine_keys->contains(campaign.engine_key)) return std::nullopt;
  if (!(request.engine_ready && request.engine_key == campaign.engine_key) && !may_load(campaign, now))
    return std::nullopt;
  const HostHealth host = health_of_host(db, campaign.id, worker.host);
  if (host.is_resting(now)) return std::nullopt;
  return host.is_suspect() ? next_probe(db, campaign, host) : next_portion(db, campaign, worker);
}

// Only those that choose_campaign could prefer: the ones that the worker serves, the first in line that has its engine,
// and the first in line of all.
std::vector<Offer> offers_for(Database& db, const Worker& worker, const wire::SyncRequest& request,
                              std::span<const Campaign> served, TimePoint now) {
  std::vector<Offer> offers;
  const auto add = [&](const Campaign& campaign) {
    const auto first = first_portion(db, campaign, worker, request, now);
    if (first) offers.push_back({campaign, *first});
    return first.has_value();
  };
  std::ranges::for_each(served, add);
  for (const char* sql : {R"sql(
    SELECT id FROM campaigns INDEXED BY waiting_campaigns_by_engine
    WHERE pending > 0 AND NOT paused AND instr(pools, json_quote(?1)) AND engine_key = ?2
    ORDER BY worker_count, progressed_at)sql",
                          R"sql(
    SELECT id FROM campaigns INDEXED BY waiting_campaigns
    WHERE pending > 0 AND NOT paused AND instr(pools, json_quote(?1)) AND engine_key <> ?2
    ORDER BY worker_count, progressed_at)sql"}) {
    for (Rows rows = db.query(sql, {worker.pool, worker.engine_key}); rows.next();) {
      const CampaignId id = rows.integer("id");
      if (std::ranges::count(served, id, &Campaign::id) == 0 && add(load_campaign(db, id))) break;
    }
  }
  return offers;
}

const Offer& choose_offer(std::span<const Offer> offers, const Worker& worker, const HeldLeases& held, TimePoint now) {
  std::vector<Contender> contenders;
  contenders.reserve(offers.size());
  for (const Offer& offer : offers) {
    const Campaign& campaign = offer.campaign;
    const bool serves_it = std::ranges::any_of(held, [&](const auto& lease) { return lease.second == campaign.id; });
    contenders.push_back({campaign.worker_count - (serves_it ? 1 : 0), campaign.engine_key == worker.engine_key,
                          campaign.progressed_at});
  }
  return offers[choose_campaign(contenders, now - worker.turn_since)];
}

}  // namespace

bool may_load(const Campaign& campaign, TimePoint now) {
  return campaign.loading.failures == 0 || (campaign.loading.is_due(now) && campaign.worker_count == 0);
}

std::vector<wire::Lease> hand_out(Database& db, const Worker& worker, const wire::SyncRequest& request,
                                  const HeldLeases& held, std::span<const Campaign> served, TimePoint now) {
  if (request.want <= 0 || (held.size() == 1 && isolated_prompt(db, held.begin()->first))) return {};
  const std::vector<Offer> offers = offers_for(db, worker, request, served, now);
  if (offers.empty()) return {};
  const Offer& chosen = choose_offer(offers, worker, held, now);
  const Campaign& campaign = chosen.campaign;

  // `want` suits the engine that is running. What another one can take is unknown until it is ready.
  const bool same_engine = campaign.engine_key == worker.engine_key;
  std::int64_t wanted = same_engine ? std::min(request.want, max_want) : 1;
  const std::int64_t most = prompts_per_lease(campaign, request, wanted);
  std::vector<wire::Lease> leases;
  Tally tally;
  for (std::optional portion = chosen.first; portion;
       portion = wanted > 0 ? next_portion(db, campaign, worker) : std::nullopt) {
    const bool single = portion->isolated || portion->probe;
    const std::int64_t takers = portion->divided ? count_takers(db, campaign, worker.id) : 0;
    // A worker that is given nothing runs dry, and can then take what must be alone, or what idle ones have left.
    if ((single || takers > 0) && !(held.empty() && leases.empty())) break;
    const std::int64_t share = (campaign.counts.pending + takers) / (takers + 1);
    leases.push_back(open_lease(db, campaign, *portion, std::min(most, share), worker.id, tally, now));

    tally.apply_to_chunks(db);  // Or the next portion would be the same chunk.
    wanted = single ? 0 : wanted - std::ssize(leases.back().prompts);
  }
  tally.apply(db);
  if (!same_engine && !leases.empty()) {
    db.run("UPDATE workers SET engine_key = ?2, turn_since = ?3 WHERE id = ?1", {worker.id, campaign.engine_key, now});
  }
  return leases;
}

}  // namespace promptherd
