#pragma once

#include <cmath>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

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

}  // namespace promptherd
