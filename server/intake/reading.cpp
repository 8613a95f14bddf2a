#include "server/intake/reading.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {
namespace {

// A place is a line or a row, plus this times the number of its shard. Shard 0 is the current one.
constexpr std::int64_t places_in_shard = std::int64_t{1} << 40U;

}  // namespace

bool ReadOptions::names_prompt(std::string_view name) const {
  const std::string folded = fold_name(name);
  const auto matches = [&](std::string_view wanted) { return fold_name(wanted) == folded; };
  if (prompt_template) return std::ranges::any_of(prompt_template->names(), matches);
  if (!column.empty()) return matches(column);
  constexpr std::array usual = {"prompt", "prompts", "text", "question", "caption", "instruction", "messages"};
  return std::ranges::any_of(usual, matches) && std::ranges::none_of(keep, matches);
}

void Reading::notice(std::string_view kind, const std::string& text) {
  if (is_listed(kind, noticed)) return;
  noticed.emplace_back(kind);
  notices.push_back(describe(place) + ": " + text);
}

std::string Reading::describe(std::int64_t at) const {
  if (at < 0) return name;
  if (format == "list") return fmt::format("{}[{}]", name, at);
  if (format == "stored") return fmt::format("{}, index {}", name, at);
  const auto shard = static_cast<std::size_t>(at / places_in_shard);
  const std::string& file = shard == 0 ? name : shards.at(shard - 1);
  at %= places_in_shard;
  if (format == "xlsx" && shard == 0) return fmt::format("{}, sheet '{}', row {}", file, sheet, at);
  const bool has_rows = format == "xlsx" || format == "parquet" || format == "arrow";
  return fmt::format("{}, {} {}", file, has_rows ? "row" : "line", at);
}

void Reading::start_shard(const std::string& shard) {
  name = shards.emplace_back(shard);
  encoding.clear();
  sheet.clear();
  column_types.clear();
  delimiter = 0;
  header_line = 0;
  place = -1;
}

std::int64_t Reading::place_among_shards() const { return std::ssize(shards) * places_in_shard + place; }

void with_place(Reading& reading, const std::function<void()>& read) try { read(); } catch (const Enough&) {
  return;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::bad_input) throw;
  try {
    error.rethrow(reading.describe(reading.place) + ": ", "",
                  {.line = reading.format == "list" ? 0 : std::max<std::int64_t>(reading.place, 0) % places_in_shard});
  } catch (const Error& placed) {
    if (reading.found_columns.empty()) throw;
    throw RefusedFile(placed, reading.found_columns);
  }
}

std::int64_t bytes_in(const Json& value) {
  std::int64_t bytes = 4;
  if (value.is_string()) return bytes + std::ssize(value.get_ref<const std::string&>());
  if (value.is_binary()) return std::ssize(value.get_binary());
  if (!value.is_structured()) return bytes;
  for (auto member = value.begin(); member != value.end(); ++member) {
    bytes += bytes_in(*member) + (value.is_object() ? std::ssize(member.key()) : 0);
  }
  return bytes;
}

std::string fold_name(std::string_view name) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  std::string folded = lower_case(trim(replace_all(name, no_break_space, " ")));
  std::ranges::replace_if(folded, [](char c) { return c == ' ' || c == '-' || c == '\n'; }, '_');
  return folded;
}

std::string list_names(const std::vector<std::string>& names) {
  return shorten(fmt::format("'{}'", fmt::join(names, "', '")), 300);
}

void add_notices(Json& reply, const std::vector<std::string>& notices) {
  for (const char* key : {"notices", "notice_parts"}) reply.emplace(key, Json::array());
  for (const std::string& notice : notices) {
    reply["notices"].push_back(in_api_terms(notice));
    reply["notice_parts"].push_back(parts_of(notice));
  }
}

}  // namespace promptherd
