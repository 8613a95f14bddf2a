#include "cli/syntax/parser.hpp"

#include <algorithm>

#include <CLI/CLI.hpp>

#include "common/base/error.hpp"
#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

bool is_option(const std::string& word) { return word.size() > 1 && word.starts_with('-'); }

// Removes the command's name from `words`, so that common options read the same before and after it.
std::string take_name(std::vector<std::string>& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--home") {
      ++i;
    } else if (!is_option(words[i])) {
      std::string name = words[i];
      words.erase(words.begin() + static_cast<std::ptrdiff_t>(i));
      return name;
    }
  }
  return {};
}

const CommandSpec& find_command(const std::string& name, const std::vector<CommandSpec>& commands) {
  const auto found = std::ranges::find(commands, name, &CommandSpec::name);
  if (found != commands.end()) return *found;
  refuse("there is no command '{}'. {}", name, suggest(name, names_of(commands, &CommandSpec::name)));
}

void declare(CLI::App& app, const OptionSpec& option) {
  const std::string names = (option.letter == 0 ? "--" : fmt::format("-{},--", option.letter)) + option.name;
  if (option.value.empty()) {
    app.add_flag(names)->disable_flag_override();
  } else {
    app.add_option(names)->take_all();
  }
}

void check_values(const OptionSpec& option, const std::vector<std::string>& values, const CLI::App& app) {
  if (values.size() > 1 && !option.repeatable) refuse("--{} is given more than once. Keep one.", option.name);
  for (const std::string& value : values) {
    if (value.empty() || (is_option(value) && app.get_option_no_throw(value) != nullptr)) {
      refuse("--{0} needs a value: --{0} {1}.", option.name, option.value);
    }
    expect_choice(value, "--" + option.name, option.choices);
  }
}

[[noreturn]] void refuse_extra(const std::string& word, const std::string& usage,
                               const std::vector<OptionSpec>& options) {
  if (!is_option(word)) {
    refuse("'{}' is one argument too many. Put quotes around a value with spaces, or see `{} --help`.", word, usage);
  }
  std::vector<std::string> names;
  for (const OptionSpec& option : options) {
    if (!option.help.empty()) names.push_back("--" + option.name);
  }
  const std::string name = word.substr(0, word.find('='));
  refuse("`{}` has no option {}. {}", usage, name, suggest(name, names));
}

void parse_words(CLI::App& app, std::vector<std::string> words, const std::vector<OptionSpec>& options,
                 const std::string& usage) {
  try {
    std::ranges::reverse(words);  // CLI11 reads from the back.
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    for (const OptionSpec& option : options) {
      if (!option.value.empty() && std::string_view(error.what()).starts_with("--" + option.name + ":")) {
        check_values(option, {""}, app);
      }
    }
    refuse("{}. See `{} --help`.", error.what(), usage);
  }
}

Arguments parse_arguments(std::vector<std::string> words, const CommandSpec& command) {
  const std::string usage(trim("promptherd " + command.name));
  std::vector<OptionSpec> options = command.options;
  options.insert(options.end(), common_options().begin(), common_options().end());

  Arguments arguments;
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const OptionSpec& option : options) declare(app, option);
  const CLI::Option* operand = command.operand.empty() ? nullptr : app.add_option("operand");
  const CLI::Option* second = contains(command.operand, " ") ? app.add_option("second") : nullptr;
  parse_words(app, std::move(words), options, usage);

  for (const OptionSpec& option : options) {
    const std::vector<std::string>& values = app.get_option("--" + option.name)->results();
    if (!option.value.empty()) check_values(option, values, app);
    if (!values.empty()) arguments.options[option.name] = values;
  }
  if (arguments.has("help") || arguments.has("version")) return arguments;
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    if (is_option(word) || !command.operand.ends_with("...")) refuse_extra(word, usage, options);
    arguments.further_operands.push_back(word);
  }
  if (operand == nullptr) return arguments;
  if (!operand->empty()) arguments.operand = operand->results().front();
  if (second != nullptr) {
    if (!second->empty()) arguments.second_operand = second->results().front();
    if (arguments.second_operand.empty())
      refuse("`{}` needs two arguments, as in `{} {}`.", usage, usage, command.examples.back());
  }
  // An option that takes the same kind of value, as --recipe FILE does, may stand in for the operand. So may --from.
  const std::string label = replace_all(command.operand, "...", "");
  const auto stands_in = [&](const OptionSpec& option) {
    return (option.value == label || option.name == "from") && arguments.has(option.name);
  };
  if (operand->empty() && std::ranges::any_of(command.options, stands_in)) return arguments;
  // An unset variable in a script must not come to mean the newest campaign.
  if (arguments.operand.empty() && !(operand->empty() && command.operand.starts_with('['))) {
    refuse("{} is missing, as in `{} {}`.", label, usage, command.examples.back());
  }
  return arguments;
}

}  // namespace

Invocation parse_command_line(std::vector<std::string> words, const std::vector<CommandSpec>& commands) {
  std::string name = take_name(words);
  if (name == "help") {
    name = take_name(words);
    words.emplace_back("--help");
  }
  if (name.empty()) return {.arguments = parse_arguments(std::move(words), {})};
  const CommandSpec& command = find_command(name, commands);
  return {.command = &command, .arguments = parse_arguments(std::move(words), command)};
}

}  // namespace promptherd::cli
