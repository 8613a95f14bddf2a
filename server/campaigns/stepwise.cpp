#include "server/campaigns/stepwise.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "server/campaigns/control.hpp"

namespace promptherd {

void cancel_stepwise(Store& store, CampaignId id, TimePoint now) {
  const Counts counts = store.read(load_campaign, id).counts;
  // From the far end, since workers take from the front.
  for (std::int64_t end = counts.total(); counts.pending > prompts_per_step && end > 0; end -= prompts_per_step) {
    store.write([&](Database& db) { cancel_waiting_prompts(db, id, end - prompts_per_step, end); });
  }
  store.write([&](Database& db) { cancel_campaign(db, id, now); });
}

void retry_stepwise(Store& store, CampaignId id) {
  const std::int64_t total = store.read(load_campaign, id).counts.total();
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
  const auto leftovers = [&](bool exists) {
    return store.read([&](Database& db) {
      return db.integers("SELECT campaign_id FROM leftovers WHERE (campaign_id IN (SELECT id FROM campaigns)) = ?1",
                         {exists});
    });
  };
  for (const CampaignId id : leftovers(true)) try_to_clear_leftovers(store, id);
  return leftovers(false);
}

}  // namespace promptherd
