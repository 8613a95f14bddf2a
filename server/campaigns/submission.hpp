// Storing new campaigns and prompts: begin, stage the prompts in as many transactions as suits, and publish.
// Staged prompts and chunks are leftovers until then: their campaign does not exist yet, or they lie beyond its total.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/campaigns/campaign.hpp"
#include "server/campaigns/prefix_order.hpp"

namespace promptherd {

// A new prompt as it is stored. What is absent is empty.
struct PromptRow {
  std::string text;
  std::string id;  // This and the next three are JSON.
  std::string params;
  std::string meta;
  std::string messages;
  std::string refusal;
  std::string refused_field;
  std::string implied_params;  // This and the next two are JSON too.
  std::string attachments;
  std::string turns;
  std::int64_t awaits = -1;  // In a chain, the index of its source if that has no result.
  std::uint32_t seed = 0;
  bool is_done = false;  // It has taken over a result, which carry_results has stored.
};

// Tells a repeated request from a new one. An empty key never repeats.
struct RequestMark {
  std::string key;
  std::string digest;
};

struct Staging {
  CampaignId campaign = 0;
  std::int64_t first_prompt = 0;
  std::int64_t first_chunk = 0;
  std::int64_t chunk_size = 1;
  std::int64_t count = 0;               // Prompts so far,
  std::int64_t refused = 0;             // how many of them were refused,
  std::int64_t done = 0;                // and how many have taken over a result.
  std::optional<PrefixOrder> window{};  // Of the last prompts, if their engine gains from shared prefixes.
};

// What this request already did, if anything. Both throw conflict if the key came with another request.
std::optional<CampaignId> find_submission(Database& db, const RequestMark& mark);
bool was_appended(Database& db, CampaignId id, const RequestMark& mark);

// `count` prompts will follow, for `workers` to work on at once. A campaign has one append at a time.
Staging begin_campaign(Database& db, const CampaignSpec& spec, std::int64_t count, std::int64_t workers);
Staging begin_append(Database& db, CampaignId id, std::int64_t count, std::int64_t workers);

// Throws not_found if the campaign of an append has been deleted.
void stage_prompts(Database& db, Staging& staging, std::span<const PromptRow> rows);

// Before `count` prompts from `first` on are staged: gives them the results of as many of `earlier`, from
// `earlier_first` on. Returns how many of those have one. Their files are the caller's to link, and go with the
// leftovers.
std::int64_t carry_results(Database& db, const Staging& staging, std::int64_t first, CampaignId earlier,
                           std::int64_t earlier_first, std::int64_t count);

void publish_campaign(Database& db, const Staging& staging, const CampaignSpec& spec, const RequestMark& mark,
                      TimePoint now);
void publish_append(Database& db, const Staging& staging, const RequestMark& mark);

// Of the prompts from `first` up to `end`, as JSON text.
std::vector<std::string> given_ids(Database& db, CampaignId id, std::int64_t first, std::int64_t end);

// What the engine declared at submission. A campaign of format 7 has stored none, and so has no defaults.
void store_declaration(Database& db, CampaignId id, const Declaration& declaration);
Declaration load_declaration(Database& db, const Campaign& campaign);

// Where the prompts of a submission or an append came from.
void store_source(Database& db, CampaignId id, const Json& source);

// The campaign, or else the last of the line of those that have updated it.
CampaignId latest_of(Database& db, CampaignId id);
void set_successor(Database& db, CampaignId id, CampaignId successor);

std::optional<CampaignId> campaign_with_key(Database& db, const std::string& key);

}  // namespace promptherd
