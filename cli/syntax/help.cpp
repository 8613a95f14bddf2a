#include "cli/syntax/help.hpp"

#include <fmt/format.h>

#include "cli/show/table.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

std::string options_help(std::vector<OptionSpec> options) {
  options.insert(options.end(), common_options().begin(), common_options().end());
  std::vector<Row> rows;
  for (const OptionSpec& option : options) {
    if (option.help.empty()) continue;
    const std::string letter = option.letter == 0 ? "" : fmt::format("-{}, ", option.letter);
    rows.push_back({"", fmt::format("{}--{} {}", letter, option.name, option.value), option.help});
  }
  return "Options:\n" + format_table(rows);
}

}  // namespace

std::string program_help(const std::vector<CommandSpec>& commands) {
  std::vector<Row> rows;
  rows.reserve(commands.size());
  for (const CommandSpec& command : commands) rows.push_back({"", command.name, command.summary});
  return fmt::format(R"(promptherd turns a list of prompts into results on a shared GPU cluster.

A campaign is a set of prompts with a model and its parameters. It runs in scheduler jobs, and a pool says which jobs
to request. Commands start a background server when needed, which keeps settings and results in one folder, the home.

Usage: promptherd COMMAND [OPTIONS]

Commands:
{}

{}

Examples:
  promptherd init      # once on a cluster: configure a pool
  promptherd doctor    # test it with one job
  promptherd run prompts.txt --model HuggingFaceTB/SmolLM2-135M-Instruct --out answers/
  promptherd status
  promptherd run --help)",
                     format_table(rows), options_help({}));
}

std::string command_help(const CommandSpec& command) {
  std::string text = fmt::format("{}.\n\nUsage: promptherd {} [OPTIONS]\n\n", command.summary,
                                 trim(command.name + " " + command.operand));
  std::string details = command.details;
  if (contains(command.operand, "CAMPAIGN"))
    details.insert(0, "CAMPAIGN is an id such as c3, or a name. `promptherd list` shows them.\n");
  if (!details.empty()) text += fmt::format("{}\n\n", trim(details));
  text += options_help(command.options) + "\n\nExamples:";
  for (const std::string& example : command.examples) {
    text += fmt::format("\n  promptherd {}", trim(command.name + " " + example));
  }
  return text;
}

}  // namespace promptherd::cli
