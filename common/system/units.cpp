#include "common/system/units.hpp"

#include <charconv>
#include <cmath>
#include <map>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

using Units = std::map<std::string, double, std::less<>>;

// The sum of a run of numbers with units, or NaN.
double sum_of(std::string_view written, const Units& units) {
  const std::string text = replace_all(lower_case(written), " ", "");
  double sum = text.empty() ? std::nan("") : 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t unit_at = std::min(text.find_first_not_of("0123456789.", at), text.size());
    const std::size_t end = std::min(text.find_first_of("0123456789.", unit_at), text.size());
    double number = 0;
    const auto parsed = std::from_chars(&text[at], &text[unit_at], number);
    const auto unit = units.find(text.substr(unit_at, end - unit_at));
    if (parsed.ec != std::errc() || parsed.ptr != &text[unit_at] || unit == units.end()) return std::nan("");
    sum += number * unit->second;
    at = end;
  }
  return sum;
}

double seconds_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  std::string text = value.is_string() ? value.get<std::string>() : "";
  if (const auto clock = split(text, ':'); clock.size() == 3) {
    text = fmt::format("{}h{}m{}s", clock[0], clock[1], clock[2]);
  }
  return sum_of(text, {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}});
}

}  // namespace

Duration expect_duration(const Json& value, std::string_view what, Duration shortest) {
  constexpr double year = 365 * 86400;
  const double seconds = seconds_in(value);
  if (std::isnan(seconds) || seconds < in_seconds(shortest) || seconds > year) {
    refuse(R"({} must be a time from {} to 365d, such as "45s", "90m" or "2h", not {}.)", what,
           format_duration(shortest), describe_json(value));
  }
  return Duration(std::llround(seconds * 1000));
}

std::int64_t expect_mebibytes(const Json& value, std::string_view what) {
  Units units;
  double size = 1;
  for (const std::string prefix : {"m", "g", "t"}) {
    for (const char* suffix : {"", "b", "ib"}) units[prefix + suffix] = size;
    size *= 1024;
  }
  const double mebibytes = sum_of(value.is_string() ? value.get<std::string>() : "", units);
  if (std::isnan(mebibytes) || mebibytes < 1 || mebibytes > size) {
    refuse(R"({} must be a size with its unit, such as "32G" or "512M", not {}.)", what, describe_json(value));
  }
  return std::llround(std::ceil(mebibytes));
}

}  // namespace promptherd
