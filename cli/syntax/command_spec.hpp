// How a command describes itself, and what it is handed. Only parser.cpp knows CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"

namespace promptherd::cli {

struct OptionSpec {
  std::string name;   // Without the dashes.
  std::string value;  // What the help calls the value. Empty for a flag that takes none.
  std::string help;   // Empty hides the option.
  bool repeatable = false;
  char letter = 0;                     // The short form, if any.
  std::vector<std::string> choices{};  // The parser refuses any other value. Empty if any will do.
};

// What was typed after the command's name. No value is empty.
struct Arguments {
  bool has(const std::string& name) const { return options.contains(name); }
  bool json() const { return has("json"); }

  // Empty if the option was not given.
  std::string value(const std::string& name) const;
  std::vector<std::string> values(const std::string& name) const;

  // Refuses anything but a whole number in the range.
  std::optional<std::int64_t> integer(const std::string& name, std::int64_t lowest, std::int64_t highest) const;

  // Refuses anything but seconds, or text such as "90s" or "1h30m".
  std::optional<Duration> duration(const std::string& name) const;

  std::string operand;
  std::string second_operand;
  std::vector<std::string> further_operands;  // After the first of "FILE...".
  std::map<std::string, std::vector<std::string>> options;
};

struct CommandSpec {
  std::string name;
  std::string operand{};  // As the help shows it: "FILE", or "[CAMPAIGN]" if it may be left out. Empty for none. Two
                          // are written "A B", and one or more "FILE...".
  std::string summary;
  std::string details{};
  std::vector<OptionSpec> options{};
  std::vector<std::string> examples;             // What follows "promptherd NAME".
  std::function<void(const Arguments&)> action;  // Throws if it fails.
};

// Those that every command takes, before or after its name.
const std::vector<OptionSpec>& common_options();

}  // namespace promptherd::cli
