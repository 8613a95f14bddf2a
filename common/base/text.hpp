#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/ranges.h>

#include "common/base/clock.hpp"

namespace promptherd {

std::string_view trim(std::string_view text);

// Leaves out empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// ASCII letters only.
std::string lower_case(std::string_view text);

bool contains(std::string_view text, std::string_view part);

template <class Range>
bool is_listed(const auto& value, const Range& range) {
  return std::ranges::find(range, value) != std::ranges::end(range);
}

// The name, or other text, of each item.
std::vector<std::string> names_of(const auto& items, const auto& name) {
  std::vector<std::string> names;
  // NOLINTNEXTLINE(performance-inefficient-vector-operation): not every range knows its size.
  for (const auto& item : items) names.emplace_back(std::invoke(name, item));
  return names;
}

std::string join(const auto& range, std::string_view separator) { return fmt::to_string(fmt::join(range, separator)); }

bool is_utf8(std::string_view text);

// At most `max_bytes`, cut between characters, and ending in "..." if anything was dropped.
std::string shorten(std::string_view text, std::size_t max_bytes);

// The last `count` lines, without the final newline.
std::string last_lines(std::string_view text, int count);

// Empty unless the whole text is a decimal integer.
std::optional<std::int64_t> parse_integer(std::string_view text);

// "Did you mean 'x'?" if one of `choices` is close to `word`, else a sentence that lists them.
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

// "1 job", "2 jobs".
std::string count_of(std::int64_t count, std::string_view noun);

// "45s", "3m 20s", "2h 05m".
std::string format_duration(Duration duration);

// "269 MB".
std::string format_bytes(std::int64_t bytes);

// RFC 3339, in UTC.
std::string format_time(TimePoint time);

// Midnight of a day such as "2025-01-31". Empty for any other text.
std::optional<std::tm> parse_date(const std::string& text);

// One word of a POSIX shell command, quoted if it needs to be.
std::string shell_quote(std::string_view word);

}  // namespace promptherd
