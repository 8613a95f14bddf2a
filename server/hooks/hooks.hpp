// What a campaign calls when it ends or blocks, and when that is. All of it works inside the caller's transaction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

struct Hooks {
  std::string command;
  std::string url;
  fs::path folder;  // Where the command runs.
  Duration timeout = 1min;
  std::int64_t max_attempts = 5;
};

// From the key "notify" of a request; empty if that is absent.
std::optional<Hooks> read_hooks(const Json& body, const fs::path& folder);

// Replaces or removes the campaign's hooks. Events that were noted go to the old ones.
void set_hooks(Database& db, CampaignId id, const std::optional<Hooks>& hooks);

std::optional<Hooks> load_hooks(Database& db, CampaignId id);

// The campaigns that have hooks, and whose end is yet to be noted.
std::vector<CampaignId> armed_campaigns(Database& db);

struct Event {
  std::string_view name;  // ended or blocked.
  std::int64_t number = 0;
  std::int64_t done = 0;
};

// What is yet to be noted of a campaign that is in `state`. A block that comes and goes with its probes is one event.
std::optional<Event> due_event(Database& db, const Campaign& campaign, std::string_view state);

// Queues a delivery for each hook, unless the event was noted meanwhile. `view` is the campaign as the API shows it.
void note_event(Database& db, CampaignId id, const Event& event, const Json& view, TimePoint now);

// After a person has tried to lift a block, the next one is news.
void forget_block(Database& db, CampaignId id);

// Whether some campaign's end is yet to be noted, or some event to be delivered.
bool has_hook_work(Database& db);

// The last ten, newest first. A hook's output may hold secrets.
Json view_deliveries(Database& db, CampaignId id, bool with_output);

// A campaign's `notify`, which holds no secret. Null if it has no hooks.
Json view_hooks(Database& db, CampaignId id);

}  // namespace promptherd
