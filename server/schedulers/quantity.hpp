#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "common/base/text.hpp"

namespace promptherd {

// The number with which a field of a scheduler's accounting starts, as in "134.238", "12s" or "1234K". The prefixes K,
// M, G and T stand for powers of 1,024.
inline std::optional<double> read_quantity(const std::string& field) {
  std::istringstream text(field);
  double number = 0;
  char prefix = 0;
  if (!(text >> number)) return std::nullopt;
  text.get(prefix);
  const std::size_t power = std::string_view("KMGT").find(prefix);
  return power == std::string_view::npos ? number : number * std::pow(1024, power + 1);
}

// The seconds in "[[[DAYS-]HOURS:]MINUTES:]SECONDS", with "-" or ":" after the days. Empty for a word such as
// "infinite".
inline std::optional<double> read_seconds(const std::string& field) {
  constexpr std::array<double, 4> units = {1, 60, 3600, 86400};
  const std::vector<std::string> parts = split(replace_all(field, "-", ":"), ':');
  if (parts.size() > units.size() || !read_quantity(field)) return std::nullopt;
  double seconds = 0;
  for (std::size_t i = 0; i < parts.size(); ++i)
    seconds += units.at(parts.size() - 1 - i) * read_quantity(parts[i]).value_or(0);
  return seconds;
}

}  // namespace promptherd
