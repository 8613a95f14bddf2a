#include "server/campaigns/hand_out.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "server/campaigns/fairness.hpp"
#include "server/campaigns/hosts.hpp"
#include "server/campaigns/losses.hpp"

namespace promptherd {
namespace {

// Bounds one reply, whatever a worker asks for.
constexpr int max_want = 4096;

struct Offer {
  Campaign campaign;
  std::string key;
  bool is_probe = false;  // The worker's host is excluded, and its rest is over.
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
  // A probe starts from the far end, in case the failures came from a stretch of bad prompts.
  Rows chunks = db.query(fmt::format(R"sql(
    SELECT chunk_index, first_prompt, size, failed_on FROM chunks INDEXED BY waiting_chunks
    WHERE campaign_id = ?1 AND pending > 0 AND running = 0 ORDER BY chunk_index {})sql",
                                     offer.is_probe ? "DESC" : ""),
                         {campaign});
  std::optional<bool> has_alternative;
  while (chunks.next()) {
    if (!offer.is_probe && chunks.text_or_empty("failed_on") == worker.host && chunks.has("failed_on")) {
      if (!has_alternative) has_alternative = is_served_elsewhere(db, offer, worker.host);
      if (*has_alternative) continue;
    }
    const std::int64_t first = chunks.integer("first_prompt");
    const Portion whole{campaign, chunks.integer("chunk_index"), first, first + chunks.integer("size")};
    const auto suspect = db.integer(R"sql(
      SELECT prompt_index FROM prompts
      WHERE campaign_id = ?1 AND prompt_index >= ?2 AND prompt_index < ?3 AND state = 'pending' AND losses >= ?4)sql",
                                    {campaign, whole.first, whole.end, losses_before_isolation});
    return suspect ? Portion{campaign, whole.chunk, *suspect, *suspect + 1, true} : whole;
  }
  return std::nullopt;
}

std::vector<Offer> offers_for(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  std::vector<Offer> offers;
  for (Campaign& campaign : unfinished_campaigns(db)) {
    if (campaign.paused || !campaign.uses(worker.pool)) continue;
    const std::string key = campaign.engine().key;
    const bool ready = request.engine_ready && request.engine_key == key;
    if ((worker.cargo && !worker.cargo->contains(key)) || (!ready && !may_load(db, campaign, now))) continue;
    const HostStanding standing = standing_of_host(db, campaign.id, worker.host);
    Offer offer{std::move(campaign), key, standing.is_excluded()};
    if (!standing.is_resting(now) && next_portion(db, offer, worker)) offers.push_back(std::move(offer));
  }
  return offers;
}

}  // namespace

bool may_load(Database& db, const Campaign& campaign, TimePoint now) {
  return campaign.loading.failures == 0 || (campaign.loading.is_due(now) && workers_on(db, campaign.id) == 0);
}

std::vector<wire::Lease> hand_out(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  if (request.want <= 0) return {};
  const std::vector<LeaseRecord> held = open_leases(db, worker.id);
  if (held.size() == 1 && isolated_prompt(db, held.front().id)) return {};
  const std::vector<Offer> offers = offers_for(db, worker, request, now);
  if (offers.empty()) return {};
  std::vector<Contender> contenders;
  contenders.reserve(offers.size());
  for (const Offer& offer : offers) {
    contenders.push_back(
        {workers_on(db, offer.campaign.id, worker.id), offer.key == worker.engine_key, offer.campaign.progressed_at});
  }

  const Offer& chosen = offers[choose_campaign(contenders, now - worker.turn_since)];
  // `want` suits the engine that is running. What another one can take is unknown until it is ready.
  const bool same_engine = chosen.key == worker.engine_key;
  std::vector<wire::Lease> leases;
  for (std::int64_t wanted = same_engine ? std::min(request.want, max_want) : 1; wanted > 0;) {
    const auto portion = next_portion(db, chosen, worker);
    // A worker that is given nothing runs dry, and can then take what must be alone.
    const bool single = portion && (portion->isolated || chosen.is_probe);
    if (!portion || (single && !(held.empty() && leases.empty()))) break;
    leases.push_back(describe_lease(db, open_lease(db, *portion, worker.id, now), chosen.campaign));
    wanted = single ? 0 : wanted - std::ssize(leases.back().prompts);
  }
  if (!same_engine && !leases.empty()) {
    db.run("UPDATE workers SET engine_key = ?2, turn_since = ?3 WHERE id = ?1", {worker.id, chosen.key, now});
  }
  return leases;
}

}  // namespace promptherd
