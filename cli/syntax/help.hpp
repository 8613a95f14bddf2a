#pragma once

#include <string>
#include <vector>

#include "cli/syntax/command_spec.hpp"

namespace promptherd::cli {

// Neither ends in a newline.
std::string program_help(const std::vector<CommandSpec>& commands);
std::string command_help(const CommandSpec& command);

}  // namespace promptherd::cli
