// The options of `run` and `submit` that say which prompts a file gives. The server carries them out.
#pragma once

#include <vector>

#include "server/cli/campaigns/prompt_file.hpp"
#include "server/cli/syntax/command_spec.hpp"

namespace promptherd::cli {

std::vector<OptionSpec> reading_options();

// Their keys in a request.
const std::vector<std::string>& reading_keys();

// Those keys, for the options that were given.
Json reading_from(const Arguments& arguments);

// FILE, or the recipe.
PromptFile prompt_file_from(const Arguments& arguments);

// The value of a parameter: JSON if it can be, unless the parameter is known to be text.
Json param_value(const std::string& name, const std::string& text);

}  // namespace promptherd::cli
