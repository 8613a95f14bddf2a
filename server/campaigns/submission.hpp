// Storing new campaigns and prompts.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "server/campaigns/campaign.hpp"

namespace promptherd {

struct NewPrompt {
  std::string text;
  Json id;  // Null, text or an integer.
  std::optional<std::uint32_t> seed;
  Json params;
  Json meta;
};

using PromptSink = std::function<void(const NewPrompt&)>;

// Prompts that were already read once, and so are known to be well formed.
struct PromptBatch {
  std::function<void(const PromptSink&)> read;
  std::int64_t count = 0;
  std::int64_t workers = 1;  // How many may work on them at once.
};

// Tells a repeated request from a new one. An empty key never repeats.
struct RequestMark {
  std::string key;
  std::string digest;
};

// Small enough that every worker gets several chunks, and that a lost one is little work.
std::int64_t default_chunk_size(std::int64_t prompts, std::int64_t workers);

// The campaign that this request already made, if any. Throws conflict if the key came with another request.
std::optional<CampaignId> find_submission(Database& db, const RequestMark& mark);

// The caller has asked find_submission in the same transaction.
CampaignId create_campaign(Database& db, const CampaignSpec& spec, const PromptBatch& prompts, const RequestMark& mark,
                           TimePoint now);

// False if this request was already carried out.
bool append_prompts(Database& db, CampaignId id, const PromptBatch& prompts, const RequestMark& mark);

}  // namespace promptherd
