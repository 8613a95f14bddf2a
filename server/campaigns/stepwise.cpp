#include "server/campaigns/stepwise.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "server/campaigns/control.hpp"

namespace promptherd {
namespace {

Counts counts_of(Store& store, CampaignId id) {
  return store.read([&](Database& db) { return load_campaign(db, id).counts; });
}

}  // namespace

void cancel_stepwise(Store& store, CampaignId id, TimePoint now) {
  const Counts counts = counts_of(store, id);
  // From the far end, since workers take from the front.
  for (std::int64_t end = counts.total(); counts.pending > prompts_per_step && end > 0; end -= prompts_per_step) {
    store.write([&](Database& db) { cancel_waiting_prompts(db, id, end - prompts_per_step, end); });
  }
  store.write([&](Database& db) { cancel_campaign(db, id, now); });
}

void retry_stepwise(Store& store, CampaignId id) {
  const std::int64_t total = counts_of(store, id).total();
  for (std::int64_t first = 0; first < total; first += prompts_per_step) {
    store.write([&](Database& db) { retry_prompts(db, id, first, std::min(first + prompts_per_step, total)); });
  }
}

void clear_leftovers(Store& store, CampaignId id) {
  while (clear_some_leftovers(store, id)) {
  }
}

bool clear_some_leftovers(Store& store, CampaignId id) {
  const bool has_more = store.write([&](Database& db) { return remove_leftovers(db, id, prompts_per_step); });
  store.shrink();
  return has_more;
}

void try_to_clear_leftovers(Store& store, CampaignId id) try {
  clear_leftovers(store, id);
} catch (const Error& error) {
  log::warn("cannot remove what is left of {}: {}", campaign_label(id), error.what());
}

std::vector<CampaignId> clear_cut_appends(Store& store) {
  std::vector<CampaignId> existing;
  std::vector<CampaignId> others;
  store.read([&](Database& db) {
    for (Rows rows =
             db.query("SELECT l.campaign_id, c.id FROM leftovers l LEFT JOIN campaigns c ON c.id = l.campaign_id");
         rows.next();) {
      (rows.has("id") ? existing : others).push_back(rows.integer("campaign_id"));
    }
  });
  for (const CampaignId id : existing) try_to_clear_leftovers(store, id);
  return others;
}

}  // namespace promptherd
