// Prompts that are made of another campaign's results. Each has its row, index and seed from the start, and gets its
// text when its source has a result. Until then its chunk is handed to nobody.
#pragma once

#include "server/campaigns/submission.hpp"

namespace promptherd {

struct Chain {
  CampaignId campaign = 0;
  CampaignId source = 0;
  std::int64_t source_size = 0;
  Json body;  // Of its submission.
};

void store_chain(Database& db, const Chain& chain);
std::optional<Chain> chain_of(Database& db, CampaignId id);
std::optional<CampaignId> source_of(Database& db, CampaignId id);

// The chained campaigns with prompts that have not been made, oldest first, each with its source.
std::vector<std::pair<CampaignId, CampaignId>> open_chains(Database& db);

// Those whose source has been updated since, and that are to follow it.
std::vector<CampaignId> outdated_chains(Database& db);
void stop_following(Database& db, CampaignId id);

// Whether some of its prompts wait for their source.
bool awaits_source(Database& db, CampaignId id);

// For a prompt that has just been staged, with its chunk.
void stage_awaited(Database& db, CampaignId id, std::int64_t index, const PromptRow& row);

struct Awaited {
  std::int64_t index = 0;
  std::int64_t source_index = 0;
  bool has_failed = false;
  std::string source_state;  // Empty if the source is gone.
};

std::vector<Awaited> list_awaited(Database& db, const Chain& chain, std::int64_t first, std::int64_t limit);

// Gives the prompt what its source now makes of it, but for its seed and id. It may go on waiting, fail with its
// source, be refused, or be ready.
void settle_awaited(Database& db, CampaignId id, std::int64_t index, const PromptRow& row);

}  // namespace promptherd
