#pragma once

#include <string>
#include <vector>

#include "cli/commands/commands.hpp"

namespace promptherd::cli {

// In the order of the help.
std::vector<CommandSpec> all_commands(const Serve& serve);

// Carries out a command line, given without the program's name, and returns the exit code. A failure is one message
// on standard error, and the code 2 if the words could not be parsed, else 1.
int run_program(const std::vector<std::string>& words, const Serve& serve);

}  // namespace promptherd::cli
