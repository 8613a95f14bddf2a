#include "cli/completion/place.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace promptherd::cli {
namespace {

using enum Place::Kind;

// Bash hands over "--set a=b" as four words, and "a:b" as three.
std::vector<std::string> rejoined(const std::vector<std::string>& pieces) {
  std::vector<std::string> words;
  bool goes_on = false;
  for (const std::string& piece : pieces) {
    const bool is_joint = piece == "=" || piece == ":";
    if (words.empty() || (!is_joint && !goes_on)) words.emplace_back();
    words.back() += piece;
    goes_on = is_joint;
  }
  return words;
}

std::vector<const OptionSpec*> options_of(const CommandSpec* spec) {
  std::vector<const OptionSpec*> options;
  if (spec != nullptr) {
    for (const OptionSpec& one : spec->options) options.push_back(&one);
  }
  for (const OptionSpec& one : common_options()) options.push_back(&one);
  return options;
}

const OptionSpec* find_option(const std::string& word, const CommandSpec* spec) {
  const std::string name = word.substr(0, word.find('='));
  for (const OptionSpec* one : options_of(spec)) {
    if (name == "--" + one->name || name == std::string{'-', one->letter}) return one;
  }
  return nullptr;
}

void classify_last_word(Place& place, bool has_operand) {
  const std::size_t equals = place.typed.find('=');
  if (place.option != nullptr) {
    place.kind = value;
  } else if (place.typed.starts_with("--") && equals != std::string::npos) {
    place.option = find_option(place.typed, place.command);
    place.typed.erase(0, equals + 1);
    place.kind = place.option == nullptr ? nothing : value;
  } else if (place.typed.starts_with('-')) {
    place.kind = option;
  } else if (place.command == nullptr) {
    place.kind = command;
  } else {
    // After one file, options are the likelier wish, until the start of another name has been typed.
    const std::string& label = place.command->operand;
    const bool takes_more = contains(label, " ") || (label.ends_with("...") && !place.typed.empty());
    place.kind = (has_operand && !takes_more) || label.empty() ? option : operand;
  }
}

}  // namespace

Place find_place(const std::vector<std::string>& words, const std::vector<CommandSpec>& commands) {
  std::vector<std::string> before = rejoined(words);
  if (before.empty()) return {};
  Place place{.typed = before.back()};
  before.pop_back();

  std::vector<const OptionSpec*> given;
  bool has_operand = false;
  for (const std::string& word : before) {
    if (place.option != nullptr) {
      if (place.option->name == "home") place.home = word;
      place.option = nullptr;
    } else if (const OptionSpec* named = find_option(word, place.command)) {
      given.push_back(named);
      const std::size_t equals = word.find('=');
      if (equals == std::string::npos && !named->value.empty()) place.option = named;
      if (equals != std::string::npos && named->name == "home") place.home = word.substr(equals + 1);
    } else if (place.command != nullptr) {
      has_operand = true;
    } else if (word != "help") {
      const auto found = std::ranges::find(commands, word, &CommandSpec::name);
      if (found == commands.end()) return {};
      place.command = &*found;
    }
  }

  place.options = options_of(place.command);
  std::erase_if(place.options, [&](const OptionSpec* one) {
    return one->help.empty() || (!one->repeatable && is_listed(one, given));
  });
  classify_last_word(place, has_operand);
  return place;
}

}  // namespace promptherd::cli
