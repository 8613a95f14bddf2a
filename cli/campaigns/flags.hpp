// The flags of `run` and `submit`, which follow from the table of a campaign's fields.
#pragma once

#include "cli/campaigns/prompt_file.hpp"
#include "cli/syntax/command_spec.hpp"
#include "common/wire/campaign_fields.hpp"

namespace promptherd::cli {

std::vector<OptionSpec> options_for(const std::vector<Field>& fields);

// Those that say which prompts a file gives. The server carries them out.
std::vector<OptionSpec> reading_options();

// The keys of a request, for those of the flags that were given. Refuses what the server would.
Json fields_from(const Arguments& arguments, const std::vector<Field>& fields);

// A shell passes \n on as two characters, and people mostly mean one.
void refuse_backslash_n(const Arguments& arguments);

// FILE, or the recipe.
PromptFile prompt_file_from(const Arguments& arguments);

// The names given with --pool, which may be repeated or hold commas.
std::vector<std::string> pools_from(const Arguments& arguments);

// Each setting is KEY=VALUE. A value is JSON if it can be, unless the parameter is known to be text.
Json params_from(const std::vector<std::string>& settings);

// Shows the notices of a reply.
void note_notices(const Json& reply);

}  // namespace promptherd::cli
