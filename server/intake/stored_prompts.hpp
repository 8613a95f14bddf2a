// The prompts of a campaign as an upload, so that they can be run again with other settings.
#pragma once

#include "server/campaigns/campaign.hpp"
#include "server/intake/prompt_file.hpp"
#include "server/store/store.hpp"

namespace promptherd {

// The format of such an upload. A user's file cannot have it.
inline constexpr std::string_view stored_format = "stored";

struct PromptsToCopy {
  CampaignId campaign = 0;
  bool only_starred = false;
  Json input;  // The campaign's, as its manifest has it.
};

// Returns what IncomingUpload::commit does, with the `count` of prompts, the names of their `own_params`, and how many
// were `left_out` because they were refused or still wait for their source.
Json upload_stored_prompts(Store& store, const fs::path& uploads_folder, const PromptsToCopy& wanted,
                           const std::function<void()>& check_wanted);

// Streams the rows of such an upload. A new sweep replaces a row's own value, and rows that differed only in that
// become one.
void read_stored_records(const PromptFile& file, const ReadOptions& options, Reading& reading, const RecordSink& sink);

// A prompt's seed is as far from `seed` as it was from its campaign's. So the same `seed` gives the same requests, and
// with another one, prompts that shared a seed still do. A template makes the texts anew from the prompts' columns.
Reading read_stored_prompts(const PromptFile& file, const Declaration& engine, const ReadOptions& options,
                            std::uint32_t seed, const PromptSink& sink);

}  // namespace promptherd
