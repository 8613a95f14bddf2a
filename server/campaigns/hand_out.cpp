#include "server/campaigns/hand_out.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "server/campaigns/counting.hpp"
#include "server/campaigns/fairness.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/losses.hpp"
#include "server/campaigns/sharing.hpp"

namespace promptherd {
namespace {

// Bounds one reply, whatever a worker asks for.
constexpr int max_want = 4096;

struct Offer {
  const Campaign& campaign;
  std::string key;
  bool is_probe = false;  // The worker's host is excluded, and its rest is over.
  std::optional<Portion> first{};
};

// Whether a worker on a host in good standing will come for the campaign's next chunk.
bool is_served_elsewhere(Database& db, const Offer& offer, const std::string& host) {
  Rows rows = db.query(R"sql(
    SELECT j.pool FROM workers w JOIN jobs j ON j.id = w.job_id
    WHERE w.state = 'running' AND w.host <> ?2 AND w.engine_key = ?3 AND j.cancelled_at IS NULL
      AND NOT EXISTS (SELECT 1 FROM hosts h WHERE campaign_id = ?1 AND h.host = w.host AND failures > 0))sql",
                       {offer.campaign.id, host, offer.key});
  while (rows.next()) {
    if (offer.campaign.uses(rows.text("pool"))) return true;
  }
  return false;
}

std::optional<Portion> next_portion(Database& db, const Offer& offer, const Worker& worker) {
  const CampaignId campaign = offer.campaign.id;
  static const std::string forwards = fmt::format(R"sql(
    SELECT chunk_index, first_prompt, size, pending, divided, failed_on FROM chunks INDEXED BY waiting_chunks
    WHERE campaign_id = ?1 AND {} ORDER BY chunk_index)sql",
                                                  chunk_is_waiting);
  static const std::string backwards = forwards + " DESC";
  // A probe starts from the far end, in case the failures came from a stretch of bad prompts.
  Rows chunks = db.query(offer.is_probe ? backwards : forwards, {campaign});
  std::optional<bool> has_alternative;
  while (chunks.next()) {
    if (!offer.is_probe && chunks.text_or_empty("failed_on") == worker.host && chunks.has("failed_on")) {
      if (!has_alternative) has_alternative = is_served_elsewhere(db, offer, worker.host);
      if (*has_alternative) continue;
    }
    const std::int64_t first = chunks.integer("first_prompt");
    const Portion whole{.chunk = chunks.integer("chunk_index"),
                        .first = first,
                        .end = first + chunks.integer("size"),
                        .divided = chunks.flag("divided"),
                        .pending = chunks.integer("pending")};
    const auto suspect = db.integer(R"sql(
      SELECT prompt_index FROM prompts
      WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending' AND losses >= ?4)sql",
                                    {campaign, whole.first, whole.end, losses_before_isolation});
    return suspect ? Portion{whole.chunk, *suspect, *suspect + 1, true} : whole;
  }
  return std::nullopt;
}

std::vector<Offer> offers_for(Database& db, const Worker& worker, const wire::SyncRequest& request,
                              std::span<const Campaign> campaigns, TimePoint now) {
  std::vector<Offer> offers;
  for (const Campaign& campaign : campaigns) {
    if (campaign.paused || campaign.counts.pending == 0 || !campaign.uses(worker.pool)) continue;
    const std::string key = campaign.engine_key();
    const bool ready = request.engine_ready && request.engine_key == key;
    if ((worker.cargo && !worker.cargo->contains(key)) || (!ready && !may_load(campaign, now))) continue;
    const HostStanding standing = standing_of_host(db, campaign.id, worker.host);
    Offer offer{campaign, key, standing.is_excluded()};
    if (!standing.is_resting(now)) offer.first = next_portion(db, offer, worker);
    if (offer.first) offers.push_back(std::move(offer));
  }
  return offers;
}

const Offer& choose_offer(std::span<const Offer> offers, const Worker& worker, const HeldLeases& held, TimePoint now) {
  std::vector<Contender> contenders;
  contenders.reserve(offers.size());
  for (const Offer& offer : offers) {
    const Campaign& campaign = offer.campaign;
    const bool serves_it = std::ranges::any_of(held, [&](const auto& lease) { return lease.second == campaign.id; });
    contenders.push_back(
        {campaign.worker_count - (serves_it ? 1 : 0), offer.key == worker.engine_key, campaign.progressed_at});
  }
  return offers[choose_campaign(contenders, now - worker.turn_since)];
}

}  // namespace

bool may_load(const Campaign& campaign, TimePoint now) {
  return campaign.loading.failures == 0 || (campaign.loading.is_due(now) && campaign.worker_count == 0);
}

std::vector<wire::Lease> hand_out(Database& db, const Worker& worker, const wire::SyncRequest& request,
                                  const HeldLeases& held, std::span<const Campaign> campaigns, TimePoint now) {
  if (request.want <= 0 || (held.size() == 1 && isolated_prompt(db, held.begin()->first))) return {};
  const std::vector<Offer> offers = offers_for(db, worker, request, campaigns, now);
  if (offers.empty()) return {};
  const Offer& chosen = choose_offer(offers, worker, held, now);
  const Campaign& campaign = chosen.campaign;

  // `want` suits the engine that is running. What another one can take is unknown until it is ready.
  const bool same_engine = chosen.key == worker.engine_key;
  std::int64_t wanted = same_engine ? std::min(request.want, max_want) : 1;
  const std::int64_t most = prompts_per_lease(campaign, request, wanted);
  std::vector<wire::Lease> leases;
  std::int64_t count = 0;
  for (auto portion = chosen.first; portion; portion = wanted > 0 ? next_portion(db, chosen, worker) : std::nullopt) {
    const bool single = portion->isolated || chosen.is_probe;
    const std::int64_t takers = portion->divided ? count_takers(db, campaign, worker.id) : 0;
    // A worker that is given nothing runs dry, and can then take what must be alone, or what idle ones have left.
    if ((single || takers > 0) && !(held.empty() && leases.empty())) break;
    const std::int64_t share = (campaign.counts.pending + takers) / (takers + 1);
    leases.push_back(open_lease(db, campaign, *portion, std::min(most, share), worker.id, now));
    count += std::ssize(leases.back().prompts);
    wanted = single ? 0 : wanted - std::ssize(leases.back().prompts);
  }
  if (count > 0) count_in_campaign(db, campaign.id, {.pending = -count, .running = count}, now);
  if (!same_engine && count > 0) {
    db.run("UPDATE workers SET engine_key = ?2, turn_since = ?3 WHERE id = ?1", {worker.id, chosen.key, now});
  }
  return leases;
}

}  // namespace promptherd
