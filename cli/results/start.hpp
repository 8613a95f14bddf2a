// Gets `run` the campaign for its folder, wherever an earlier run was cut off.
#pragma once

#include "cli/campaigns/campaign.hpp"
#include "cli/campaigns/prompt_file.hpp"
#include "cli/results/out_folder.hpp"

namespace promptherd::cli {

struct RunOrder {
  Json submission;  // The body of POST /campaigns, without the prompts.
  const PromptFile& prompts;
  bool updates = false;
  bool keeps_results = false;
};

// Submits the campaign, takes up the folder's, or updates that. `marker` becomes the folder's.
Campaign start_run(Connection& connection, const OutFolder& folder, Marker& marker, const RunOrder& order);

// Has the folder's campaign go on, with the pools, hooks, pilot and budget of `submission`, and retries what has
// failed.
Campaign take_up(Connection& connection, Campaign campaign, const OutFolder& folder, const Marker& marker,
                 const Json& submission);

}  // namespace promptherd::cli
