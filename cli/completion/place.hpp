// Where in a half-typed command line the cursor is, by the commands' specifications.
#pragma once

#include <string>
#include <vector>

#include "cli/syntax/command_spec.hpp"

namespace promptherd::cli {

struct Place {
  enum class Kind { command, option, value, operand, nothing };

  Kind kind = Kind::nothing;
  std::string typed;  // Of the last word; of "--state=do" it is "do".
  const CommandSpec* command = nullptr;
  const OptionSpec* option = nullptr;      // The one whose value is being typed.
  std::vector<const OptionSpec*> options;  // Those that may still be given.
  std::string home;                        // The value of --home so far.
};

// `words` leaves out the program's name, and ends with the word under the cursor. The result points into `commands`.
Place find_place(const std::vector<std::string>& words, const std::vector<CommandSpec>& commands);

}  // namespace promptherd::cli
