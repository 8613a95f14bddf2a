#include "cli/syntax/command_spec.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/system/units.hpp"

namespace promptherd::cli {

std::string Arguments::value(const std::string& name) const {
  const std::vector<std::string> given = values(name);
  return given.empty() ? "" : given.back();
}

std::vector<std::string> Arguments::values(const std::string& name) const {
  return has(name) ? options.at(name) : std::vector<std::string>{};
}

std::optional<std::int64_t> Arguments::integer(const std::string& name, std::int64_t lowest,
                                               std::int64_t highest) const {
  if (!has(name)) return std::nullopt;
  const auto number = parse_integer(value(name));
  if (!number || *number < lowest || *number > highest) {
    refuse("--{} must be a whole number from {} to {}, not '{}'.", name, lowest, highest, value(name));
  }
  return number;
}

std::optional<Duration> Arguments::duration(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  const Json number = try_parse_json(value(name));
  return expect_duration(number.is_number() ? number : Json(value(name)), "--" + name, 100ms);
}

const std::vector<OptionSpec>& common_options() {
  static const std::vector<OptionSpec> options = {
      {"home", "DIR",
       "The folder for settings and results (default: $PROMPTHERD_HOME, else ~/.local/state/promptherd)"},
      {"json", "", "Print JSON, for scripts"},
      {.name = "help", .value = "", .help = "Show this help", .letter = 'h'},
      {"version", "", "Show the version, and those of its database and protocols"},
  };
  return options;
}

}  // namespace promptherd::cli
