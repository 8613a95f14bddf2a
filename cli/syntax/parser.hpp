#pragma once

#include <string>
#include <vector>

#include "cli/syntax/command_spec.hpp"

namespace promptherd::cli {

struct Invocation {
  const CommandSpec* command = nullptr;  // One of those passed in, or null if none was named.
  Arguments arguments;
};

// `words` leaves out the program's name. "help X" reads as "X --help".
// Refuses what it does not know, with a suggestion.
Invocation parse_command_line(std::vector<std::string> words, const std::vector<CommandSpec>& commands);

}  // namespace promptherd::cli
