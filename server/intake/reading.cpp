#include "server/intake/reading.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {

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
  if (format == "xlsx") return fmt::format("{}, sheet '{}', row {}", name, sheet, at);
  return fmt::format("{}, line {}", name, at);
}

void with_place(Reading& reading, const std::function<void()>& read) try { read(); } catch (const Enough&) {
  return;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::bad_input) throw;
  error.rethrow(reading.describe(reading.place) + ": ", "",
                {.line = reading.format == "list" ? 0 : std::max<std::int64_t>(reading.place, 0)});
}

std::int64_t bytes_in(const Json& value) {
  std::int64_t bytes = 4;
  if (value.is_string()) return bytes + std::ssize(value.get_ref<const std::string&>());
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
