// What `run` and `submit` share: their options, and the request made of them.
#pragma once

#include <string>
#include <vector>

#include "cli/campaigns/campaign.hpp"
#include "cli/campaigns/flags.hpp"
#include "cli/syntax/command_spec.hpp"

namespace promptherd::cli {

// Those that describe a campaign, followed by the reading options.
std::vector<OptionSpec> submission_options();

// The key "cwd" of a request.
std::string folder_of_commands(const Arguments& arguments);

// The body of POST /campaigns without the prompts. It holds only what was given, and `cwd`.
Json submission_from(const Arguments& arguments);

// Uploads the prompts and posts `body` with them to `route`. Repeating it with the same key changes nothing.
Campaign send_prompts(Connection& connection, const std::string& route, Json body, const PromptFile& prompts,
                      const std::string& idempotency_key);

// Of one that waits for a download. Returns false if there is none with that id.
bool withdraw_submission(Connection& connection, const std::string& id);

}  // namespace promptherd::cli
