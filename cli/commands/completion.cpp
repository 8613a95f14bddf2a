#include <iostream>
#include <map>

#include "cli/completion/offer.hpp"
#include "cli/program.hpp"
#include "cli/show/output.hpp"
#include "common/base/error.hpp"

namespace promptherd::cli {
namespace {

// The scripts send the words so far, one on each line. They get the offer's kind, and then a line for each candidate.
void answer_shell() {
  std::vector<std::string> words;
  for (std::string word; std::getline(std::cin, word);) words.push_back(word);
  const std::vector<CommandSpec> commands = all_commands({});
  const Offer offer = make_offer(find_place(words, commands), commands);
  say("{}", offer.kind);
  for (const auto& [word, description] : offer.candidates) say("{}\t{}", one_line(word), one_line(description));
}

void complete(const Arguments& arguments) {
  const std::map<std::string, std::string_view> scripts = {
#include "completion_scripts.inc"
  };
  if (!scripts.contains(arguments.operand))
    refuse("there is no completion for '{}'. Choose bash or zsh.", arguments.operand);
  if (arguments.has("answer")) {
    answer_shell();
  } else {
    write_output(scripts.at(arguments.operand));
  }
}

}  // namespace

CommandSpec completion_spec() {
  return {
      .name = "completion",
      .operand = "bash|zsh",
      .summary = "Print the tab completion script for a shell",
      .details =
          "To use it, put `eval \"$(promptherd completion bash)\"` into ~/.bashrc, or the same with zsh into "
          "~/.zshrc.\n"
          "While a server runs, campaigns, jobs and pools are completed too.",
      .options = {{"answer", "", ""}},
      .examples = {"zsh", "bash"},
      .action = complete,
  };
}

}  // namespace promptherd::cli
