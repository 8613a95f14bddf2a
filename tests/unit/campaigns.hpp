#pragma once

#include <string>
#include <vector>

#include "server/campaigns/submission.hpp"

namespace promptherd {

inline CampaignId make_campaign(Database& db, const CampaignSpec& spec, const std::vector<std::string>& texts,
                                TimePoint now) {
  std::vector<PromptRow> rows;
  rows.reserve(texts.size());
  for (const std::string& text : texts)
    rows.push_back({.text = text, .seed = static_cast<std::uint32_t>(spec.seed + rows.size())});
  Staging staging = begin_campaign(db, spec, std::ssize(rows), 1);
  stage_prompts(db, staging, rows);
  publish_campaign(db, staging, spec, {}, now);
  return staging.campaign;
}

}  // namespace promptherd
