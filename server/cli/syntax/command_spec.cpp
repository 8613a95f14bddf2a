#include "server/cli/syntax/command_spec.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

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
  static const std::map<char, std::int64_t> units = {{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}};
  const std::string text = value(name) + (parse_integer(value(name)) ? "s" : "");
  std::chrono::seconds total{0};
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", start), text.size());
    const std::int64_t count = parse_integer(text.substr(start, end - start)).value_or(-1);
    if (count < 0 || count > 1'000'000 || !units.contains(text[end])) {
      total = {};
      break;
    }
    total += std::chrono::seconds(count * units.at(text[end]));
    start = end + 1;
  }
  if (total.count() == 0) refuse("--{} must be a time such as 90s, 10m or 1h30m, not '{}'.", name, value(name));
  return total;
}

const std::vector<OptionSpec>& common_options() {
  static const std::vector<OptionSpec> options = {
      {"home", "DIR", "The server's state (default: $PROMPTHERD_HOME, else ~/.local/state/promptherd)"},
      {"json", "", "Print the API's objects, for scripts"},
      {.name = "help", .value = "", .help = "Show this help", .letter = 'h'},
      {"version", "", "Show the release, and the formats and protocols that it knows"},
  };
  return options;
}

}  // namespace promptherd::cli
