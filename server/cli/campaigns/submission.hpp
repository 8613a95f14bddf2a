// What `run` and `submit` share: their options, and the request made of them.
#pragma once

#include <string>
#include <vector>

#include "server/cli/campaigns/campaign.hpp"
#include "server/cli/campaigns/reading_options.hpp"
#include "server/cli/syntax/command_spec.hpp"

namespace promptherd::cli {

// Those that describe a campaign, followed by the reading options.
std::vector<OptionSpec> submission_options();

// The body of POST /campaigns without the prompts. It holds only what was given, and `cwd`.
Json submission_from(const Arguments& arguments);

// The names given with --pool, which may be repeated or hold commas.
std::vector<std::string> pools_from(const Arguments& arguments);

// Each setting is KEY=VALUE.
Json params_from(const std::vector<std::string>& settings);

// Uploads the prompts and posts `body` with them to `route`. Repeating it with the same key changes nothing.
Campaign send_prompts(Connection& connection, const std::string& route, Json body, const PromptFile& prompts,
                      const std::string& idempotency_key);

}  // namespace promptherd::cli
