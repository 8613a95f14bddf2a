// Fixes what a campaign's requests are, once its engine is known.
#pragma once

#include "common/wire/campaign_fields.hpp"
#include "server/intake/checked_prompts.hpp"
#include "server/submission/model_check.hpp"

namespace promptherd {

// Checks the spec's parameters against its engine, and gives it the task, the command and the defaults. Returns what
// the engine takes. A chat template that prints the date gets `date`, or today's if that is empty.
Declaration settle_engine(CampaignSpec& spec, const ModelFacts& facts, const std::string& date);

// Whether its engine does with any model. The built-in one goes by ModelFacts.
bool takes_attachments(const CampaignSpec& spec);

// Marks the stored request of a chained campaign whose model sees pictures on the built-in engine.
inline constexpr const char* sees_pictures_key = "sees_pictures";

// Of a campaign whose model is there.
ModelFacts facts_of(const CampaignSpec& spec);

// Does the same for each prompt that has something of its own. `spec` and `engine` must outlive it.
Completion completion_for(const CampaignSpec& spec, const Declaration& engine, std::function<ModelFacts()> facts);

}  // namespace promptherd
