#include "server/campaigns/hand_out.hpp"

#include "server/campaigns/fairness.hpp"
#include "server/campaigns/leases.hpp"

namespace promptherd {
namespace {

// Bounds one reply, whatever a worker asks for.
constexpr int max_want = 4096;

struct Offer {
  Campaign campaign;
  std::string key;
};

std::vector<Offer> offers_for(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  std::vector<Offer> offers;
  for (Campaign& campaign : unfinished_campaigns(db)) {
    if (campaign.paused || !campaign.uses(worker.pool) || waiting_chunks(db, campaign.id, 1) == 0) continue;
    std::string key = campaign.engine().key;
    if (worker.cargo && !worker.cargo->contains(key)) continue;
    const bool ready = request.engine_ready && request.engine_key == key;
    if (ready || may_load(db, campaign, now)) offers.push_back({std::move(campaign), std::move(key)});
  }
  return offers;
}

}  // namespace

bool may_load(Database& db, const Campaign& campaign, TimePoint now) {
  return campaign.loading.failures == 0 || (campaign.loading.is_due(now) && workers_on(db, campaign.id) == 0);
}

std::vector<wire::Lease> hand_out(Database& db, const Worker& worker, const wire::SyncRequest& request, TimePoint now) {
  std::vector<wire::Lease> leases;
  if (request.want <= 0) return leases;
  std::vector<Offer> offers = offers_for(db, worker, request, now);
  std::vector<Contender> contenders;
  for (const Offer& offer : offers) {
    contenders.push_back(
        {workers_on(db, offer.campaign.id, worker.id), offer.key == worker.engine_key, offer.campaign.progressed_at});
  }
  if (offers.empty()) return leases;

  const Offer& chosen = offers[choose_campaign(contenders, now - worker.turn_since)];
  // `want` suits the engine that is running. What another one can take is unknown until it is ready.
  const bool same_engine = chosen.key == worker.engine_key;
  std::int64_t wanted = same_engine ? std::min(request.want, max_want) : 1;
  do {
    leases.push_back(describe_lease(db, open_lease(db, chosen.campaign.id, worker.id, now), chosen.campaign));
    wanted -= std::ssize(leases.back().prompts);
  } while (wanted > 0 && waiting_chunks(db, chosen.campaign.id, 1) > 0);

  if (!same_engine) {
    db.run("UPDATE workers SET engine_key = ?2, turn_since = ?3 WHERE id = ?1", {worker.id, chosen.key, now});
  }
  return leases;
}

}  // namespace promptherd
